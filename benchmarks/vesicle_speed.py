"""Whole-process time and memory on the paper's movie beside trackpy, then on longer and wider movies."""

import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
import trackpy

from benchmarks.processes import timed_run
from core.vesicles.simulate import Scene, simulate

PAPER = Scene(frames=120, volume=(10, 345, 395), vesicles=300, snr=3, bleaching=0.1)
WIDE = Scene(frames=120, volume=(1, 2048, 2048), vesicles=1500, snr=3, bleaching=0.1)


def write(path, pixels, repeats=1):
    """Forwards, backwards and so on, which lengthens a movie without a jump."""
    planes = (plane for turn in range(repeats) for frame in pixels[:: (-1) ** turn] for plane in frame)
    shape = (repeats * len(pixels), *pixels.shape[1:])
    tifffile.imwrite(path, planes, shape=shape, dtype=pixels.dtype, bigtiff=True, metadata={"axes": "TZYX"})
    return np.prod(shape)


def trackpy_seconds(path):
    """On every core, after subtracting the still background, without which it finds the cell's texture."""
    trackpy.quiet()
    start, movie = time.perf_counter(), tifffile.imread(path)
    excess = (movie - np.median(movie[::4], axis=0).astype(np.float32)).clip(0).astype(np.uint16)
    spots = trackpy.batch(excess, (5, 7, 7), separation=(3, 4, 4), percentile=90, topn=400, characterize=False)
    trackpy.link(spots, 3, memory=1, adaptive_stop=1)
    return time.perf_counter() - start


def main():
    print("| Movie | Seconds | ns a voxel | MB |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "movie.tif"
        for scene, repeats in ((PAPER, 1), (PAPER, 10), (WIDE, 1)):
            voxels = write(path, simulate(scene)[0], repeats)
            seconds, megabytes = timed_run("vesicles", path, repeats=1 if voxels > 2e8 else 5)
            name = "×".join(map(str, (*scene.volume[::-1], scene.frames * repeats)))
            print(f"| {name} | {seconds:.1f} | {seconds / voxels * 1e9:.0f} | {megabytes:.0f} |", flush=True)
            if (scene, repeats) == (PAPER, 1):
                print(f"| The same, by trackpy | {trackpy_seconds(path):.1f} | | |", flush=True)


if __name__ == "__main__":
    main()
