import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from core.errors import UnusableError
from tests.core.images.reading import read

MOVIE = np.random.default_rng(0).integers(0, 4096, (6, 20, 30), np.uint16)
PLAIN = {"metadata": None, "photometric": "minisblack"}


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
        tmp_path / "a.tif", MOVIE.reshape(3, 2, 20, 30), imagej=True, resolution=(0.01, 0.01), metadata=metadata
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


@given(
    sizes=st.tuples(*(st.integers(1, 4),) * 3, st.integers(2, 20), st.integers(2, 20)),
    order=st.permutations("TZC"),
    dtype=st.sampled_from(["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"]),
    byteorder=st.sampled_from("<>"),
    options=st.sampled_from(
        [{}, {"ome": True}, {"compression": "zlib"}, {"ome": True, "tile": (16, 16)}, {"bigtiff": True}]
    ),
)
def test_any_tiff_comes_back_equal(tmp_path_factory, sizes, order, dtype, byteorder, options):
    pixels, path = (
        np.random.default_rng(0).integers(0, 120, sizes).astype(dtype),
        tmp_path_factory.mktemp("any") / "a.tif",
    )
    stored = pixels.transpose(*map("TZC".index, order), 3, 4)
    metadata = {"axes": "".join(order) + "YX"}
    tifffile.imwrite(path, stored, byteorder=byteorder, photometric="minisblack", metadata=metadata, **options)
    info, found = read(path)
    assert np.array_equal(found, pixels)
    assert info.dtype == pixels.dtype.name


@pytest.mark.parametrize(
    ("metadata", "options", "sizes"),
    [
        ({}, {}, (6, 1)),
        ({"spacing": 0.3, "unit": "um"}, {}, (1, 6)),
        ({}, {"z_step_um": 1}, (1, 6)),
        ({"spacing": 2}, {"axes": "TYX"}, (6, 1)),
    ],
)
def test_slices_are_depth_only_with_a_z_step(tmp_path, metadata, options, sizes):
    tifffile.imwrite(tmp_path / "a.tif", MOVIE, imagej=True, metadata={"axes": "ZYX"} | metadata)
    assert read(tmp_path / "a.tif", **options)[1].shape[:2] == sizes


def test_two_unnamed_axes_are_refused_until_named(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", MOVIE.reshape(3, 2, 20, 30), photometric="minisblack")
    with pytest.raises(UnusableError, match="Set axes"):
        read(tmp_path / "a.tif")
    assert np.array_equal(read(tmp_path / "a.tif", axes="ZTYX")[1][1, 2, 0], MOVIE[5])


def test_one_of_several_series_must_be_chosen(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for name, pixels in (("control", MOVIE), ("mutant", MOVIE[::-1])):
            writer.write(pixels, metadata={"axes": "TYX", "Name": name})
    with pytest.raises(UnusableError, match=r"0: control \(T=6.*1: mutant"):
        read(tmp_path / "a.ome.tif")
    for series in (1, "1", "Mutant"):
        assert np.array_equal(read(tmp_path / "a.ome.tif", series=series)[1][:, 0, 0], MOVIE[::-1])


def test_imagejs_signed_pixels_have_the_values_that_it_shows(tmp_path):
    stored = np.array([[0, 32767], [32768, 65535]], np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0})
    assert read(tmp_path / "a.tif")[1].ravel().tolist() == [-32768, -1, 0, 32767]


def test_time_stamps_outrank_the_interval_and_uneven_ones_are_reported(tmp_path):
    planes = {"DeltaT": [0, 100, 200, 300, 900, 1000], "DeltaTUnit": ["ms"] * 6}
    tifffile.imwrite(tmp_path / "a.ome.tif", MOVIE, metadata={"axes": "TYX", "TimeIncrement": 0.1, "Plane": planes})
    info = read(tmp_path / "a.ome.tif")[0]
    assert info.interval_s == pytest.approx(0.1)
    assert "from 0.1 to 0.6 s apart (most after frame 3)" in info.assumptions[0]


def test_pixels_that_are_not_square_give_no_size(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", MOVIE[0], metadata={"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.2})
    info = read(tmp_path / "a.ome.tif")[0]
    assert info.pixel_um is None
    assert "not square" in info.assumptions[0]


def test_pages_appended_one_by_one_are_frames(tmp_path):
    for frame in MOVIE:
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    assert np.array_equal(read(tmp_path / "a.tif")[1], MOVIE[:, None, None])


@pytest.mark.parametrize(
    ("limit", "name"), [("MAX_PLANE_PIXELS", "a.tif"), ("MAX_PLANE_PIXELS", "a.png"), ("MAX_DECODED_BYTES", "a.tif")]
)
def test_an_image_over_a_limit_is_refused_by_its_setting(tmp_path, monkeypatch, limit, name):
    imagecodecs.imwrite(tmp_path / name, MOVIE[0])
    monkeypatch.setenv(f"VESIGRAM_{limit}", "599")
    with pytest.raises(UnusableError, match=f"limit of 599. VESIGRAM_{limit}"):
        read(tmp_path / name)


def test_an_ome_tiff_that_lacks_the_end_of_its_xml_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", MOVIE.reshape(3, 2, 20, 30), metadata={"axes": "TZYX"})
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(UnusableError, match=r"truncated|incomplete"):
        read(path)


def test_pages_of_mixed_compression_keep_their_order(tmp_path):
    for t, frame in enumerate(MOVIE):
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True, metadata=None, compression=("zlib", None)[t % 2])
    assert np.array_equal(read(tmp_path / "a.tif")[1], MOVIE[:, None, None])
