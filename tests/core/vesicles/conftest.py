import pytest

from core.images.image import Image
from core.progress import Progress
from core.vesicles.movie import Movie
from core.vesicles.parameters import VesicleParameters
from core.vesicles.run import METHODS


@pytest.fixture(scope="session")
def analysed():
    """The traffic in a TZYX array."""

    def analyse(pixels, calibration=None, **settings):
        parameters = VesicleParameters(**settings)
        movie = Movie.of(Image.of(pixels[:, :, None], **calibration or {}), None, parameters)
        return METHODS[parameters.preset](movie, parameters, Progress())

    return analyse
