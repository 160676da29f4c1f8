"""Each format that can be written here, tiny and at ten times the paper's size: whole processes, files in cache."""

import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import imagecodecs
import mrc
import numpy as np
import tifffile
import zarr

from benchmarks.processes import VESIGRAM, timed
from benchmarks.tables import heading, row

TINY, LARGE = (20, 3, 48, 48), (1200, 10, 345, 395)
EVERY_PLANE = """
import sys, pathlib
from core.images.opening import open_image
with open_image([pathlib.Path(sys.argv[1])]) as image:
    for t in range(image.info.sizes.T):
        image.volume(t)
"""
AT_ONCE = "import sys, tifffile; tifffile.imread(sys.argv[1])"


def as_tiff(path, movie, **options):
    planes = (plane for frame in movie for plane in frame)
    layout = {"shape": movie.shape, "dtype": movie.dtype, "photometric": "minisblack", "metadata": {"axes": "TZYX"}}
    tifffile.imwrite(path, planes, **layout, **options)


def as_frames(path, movie):
    path.mkdir()
    for t, frame in enumerate(movie):
        tifffile.imwrite(path / f"t{t}.tif", frame, photometric="minisblack", metadata={"axes": "ZYX"})


def as_zip(path, movie):
    as_frames(frames := path.with_name("frames"), movie)
    with zipfile.ZipFile(path, "w") as archive:
        for file in frames.iterdir():
            archive.write(file, file.name)
    shutil.rmtree(frames)


def as_pngs(path, movie):
    path.mkdir()
    encoded = [imagecodecs.png_encode(plane, level=1) for plane in movie[0]]
    for t, z in np.ndindex(movie.shape[:2]):
        (path / f"t{t}_z{z}.png").write_bytes(encoded[z])


def as_zarr(path, movie):
    pyramid = {"axes": [{"name": axis} for axis in "tzyx"], "datasets": [{"path": "0"}]}
    group = zarr.create_group(path, attributes={"ome": {"multiscales": [pyramid]}})
    array = group.create_array("0", shape=movie.shape, dtype=movie.dtype, chunks=(1, *movie.shape[1:]))
    for t, frame in enumerate(movie):
        array[t] = frame


def as_deltavision(path, movie):
    mrc.save(np.ascontiguousarray(movie), str(path), zAxisOrder="tz")


FORMATS = {
    "ImageJ TIFF": lambda path, movie: as_tiff(path, movie, imagej=True),
    "OME-TIFF, deflated": lambda path, movie: as_tiff(
        path, movie, ome=True, bigtiff=True, compression="zlib", compressionargs={"level": 1}
    ),
    "A TIFF for each frame": as_frames,
    "A zip of those": as_zip,
    "A PNG for each plane": as_pngs,
    "OME-Zarr": as_zarr,
    "DeltaVision": as_deltavision,
}


def measured(write, shape, *commands):
    """Seconds and megabytes of each command."""
    movie = np.broadcast_to(np.random.default_rng(0).poisson(200, shape[1:]).astype(np.uint16), shape)
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "movie"), movie)
        os.sync()  # Or the first command would share the machine with the writing back.
        return [timed([*command, path]) for command in commands]


def main():
    heading("Format", "Tiny: `inspect`", "3.3 GB: `inspect`", "Every plane, on one core", "MB")
    inspect, read = [*VESIGRAM, "inspect"], [sys.executable, "-c", EVERY_PLANE]
    for name, write in FORMATS.items():
        runs = measured(write, TINY, inspect) + measured(write, LARGE, inspect, read)
        row(name, *(f"{seconds:.1f} s" for seconds, _ in runs), f"{runs[-1][1]:.0f}")
    ((seconds, megabytes),) = measured(FORMATS["ImageJ TIFF"], LARGE, [sys.executable, "-c", AT_ONCE])
    row("The first by `tifffile.imread`", "", "", f"{seconds:.1f} s", f"{megabytes:.0f}")


if __name__ == "__main__":
    main()
