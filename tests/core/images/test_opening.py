import imagecodecs
import numpy as np
import pytest
import tifffile

from core.errors import UnusableError
from core.images.info import ReadOptions
from core.images.opening import open_image

MOVIE = np.random.default_rng(0).integers(0, 4096, (6, 20, 30), np.uint16)
PLAIN = {"metadata": None, "photometric": "minisblack"}


def read(*paths, **options):
    """What is known of the image, and its TZCYX pixels."""
    with open_image(paths, ReadOptions(**options)) as image:
        sizes = image.info.sizes
        planes = [image.plane(*at) for at in np.ndindex(sizes.T, sizes.Z, sizes.C)]
        return image.info, np.reshape(planes, [length for _, length in sizes])


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TYX"}, "byteorder": ">"},
        {"imagej": True, "metadata": {"axes": "TYX"}, "truncate": True},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"ome": True, "metadata": {"axes": "TYX"}, "bigtiff": True, "tile": (16, 16)},
        PLAIN | {"compression": "lzw"},
        PLAIN,
    ],
)
def test_a_movie_is_read_whole_and_refused_when_cut_short(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, MOVIE, **options)
    assert np.array_equal(read(path)[1], MOVIE[:, None, None])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UnusableError, match=r"truncated|incomplete"):
        read(path)


def test_calibration_is_converted_and_can_be_overridden(tmp_path):
    metadata = {"axes": "TZYX", "unit": "nm", "spacing": 300, "finterval": 2, "tunit": "min"}
    tifffile.imwrite(
        tmp_path / "a.tif",
        MOVIE.reshape(3, 2, 20, 30),
        imagej=True,
        resolution=(0.01, 0.01),
        metadata=metadata,
    )
    info = read(tmp_path / "a.tif")[0]
    assert (info.pixel_um, info.z_step_um, info.interval_s) == pytest.approx((0.1, 0.3, 120))
    assert read(tmp_path / "a.tif", pixel_um=0.2)[0].pixel_um == 0.2


def test_a_screens_resolution_is_no_calibration(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", MOVIE[0], resolution=(72, 72), resolutionunit="inch")
    assert read(tmp_path / "a.tif")[0].pixel_um is None


def test_a_colour_png_keeps_its_16_bits_and_loses_its_alpha(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack(MOVIE[:4])))
    info, pixels = read(tmp_path / "a.png")
    assert info.channels == ["red", "green", "blue"]
    assert np.array_equal(pixels[0, 0], MOVIE[:3])


def test_frames_come_in_natural_order(tmp_path):
    for t, frame in enumerate(MOVIE, 8):
        tifffile.imwrite(tmp_path / f"t{t}.tif", frame)
    assert np.array_equal(read(*sorted(tmp_path.iterdir()))[1], MOVIE[:, None, None])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"x,y\n1,2\n", "not an image"),
        (imagecodecs.jpeg8_encode(MOVIE[0].astype("u1"))[:-99], "truncated"),
    ],
    ids=["empty", "text", "jpeg"],
)
def test_what_is_no_whole_image_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "a.tif").write_bytes(content)
    with pytest.raises(UnusableError, match=cause):
        read(tmp_path / "a.tif")
