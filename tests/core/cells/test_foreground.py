import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.cells.clumps import find_regions
from core.cells.foreground import hysteresis, segment, three_class_otsu
from core.cells.frame import Detection


def test_hysteresis_keeps_dim_pixels_only_beside_bright_ones():
    plane = np.array([[0, 2, 5, 2, 0, 2, 2, 0]])
    assert hysteresis(plane, 1, 4).tolist() == [[0, 1, 1, 1, 0, 0, 0, 0]]


@given(st.lists(st.integers(1, 50), min_size=4, max_size=9))
def test_otsu_leaves_the_least_variance_within_its_classes(counts):
    def within(first, second):
        classes = np.split(np.repeat(np.arange(len(counts)), counts), np.cumsum(counts)[[first, second]])
        return sum(values.var() * len(values) for values in classes if len(values))

    least = min(within(a, b) for b in range(len(counts)) for a in range(b))
    assert within(*three_class_otsu(np.array(counts))) == pytest.approx(least)


def test_a_ring_is_filled_and_its_filament_opened_away():
    y, x = np.mgrid[-50:50, -50:50]
    radius = np.hypot(y, x)
    light = 10 + 100 * ((np.abs(radius - 20) <= 3) | ((y == 0) & (x > 20)))
    mask = segment(np.random.default_rng(0).poisson(light).astype(np.float32))
    assert mask[radius <= 22].all()
    assert not mask[radius > 27].any()


@pytest.mark.parametrize("photons", [0, 0.05, 5, 500])
def test_pure_noise_has_no_foreground(photons):
    assert not segment(np.random.default_rng(0).poisson(photons, (300, 300)).astype(np.float32)).any()


def test_a_nucleus_belongs_to_the_region_that_holds_most_of_it():
    foreground = np.array([[1, 1, 1, 1, 0, 1, 1, 0, 0]], bool)
    regions, strays = find_regions(Detection(np.array([[1, 0, 2, 2, 2, 2, 0, 0, 3]]), foreground))
    assert [len(region.nuclei) for region in regions] == [2, 0]
    assert [stray.left for stray in strays] == [8]
