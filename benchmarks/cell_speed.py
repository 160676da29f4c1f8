"""Whole-process time and memory on a movie of the paper's size beside CellProfiler's recipe, then on larger ones."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.cell_peers import by_cellprofiler_recipe
from benchmarks.processes import timed_run
from core.cells import lifelike

SHAPE, FRAMES = (512, 672), 541


def wandering(rng, frames=60):
    """Twelve cells on circles, so that the frames can be repeated without a jump."""
    centres = (np.argwhere(np.ones((3, 4))) + 0.5) * 130 + (60, 75)
    bodies, phases = [lifelike.Body.random(rng, 27, centre) for centre in centres], rng.uniform(0, 7, (12, 1))
    offsets = [48 * np.sin(phases + 2 * np.pi * t / frames + (0, np.pi / 2)) for t in range(frames)]
    moved = [[replace(b, centre=b.centre + o) for b, o in zip(bodies, each, strict=True)] for each in offsets]
    return lifelike.photograph(moved, SHAPE, rng).pixels


def row(name, path, pixels, frames, repeats=1):
    planes = (pixels[t % len(pixels)] for t in range(frames))
    tifffile.imwrite(
        path, planes, shape=(frames, *pixels.shape[1:]), dtype=np.uint8, bigtiff=True, metadata={"axes": "TYXS"}
    )
    seconds, megabytes = timed_run("cells", path, repeats=repeats)
    print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


def main():
    rng = np.random.default_rng(0)
    print("| Input | Seconds | MB |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path, movie = Path(folder) / "cells.tif", wandering(rng)
        row("541 frames of 512×672", path, movie, FRAMES, repeats=3)
        start = time.perf_counter()
        for frame in movie:
            by_cellprofiler_recipe(frame[..., 0], frame[..., 1])
        seconds = (time.perf_counter() - start) * FRAMES / len(movie)
        print(f"| The same by CellProfiler's recipe, one core | {seconds:.1f} | |", flush=True)
        row("5,410 frames", path, movie, 10 * FRAMES)
        for side, count in ((1024, 250), (2048, 1000)):
            row(f"{side}×{side}, {count} cells", path, lifelike.field(side, count, rng, 22).pixels, 1)
            row(
                f"{side}×{side}, one sheet of {2 * count} cells",
                path,
                lifelike.field(side, 2 * count, rng, 32, touching=True).pixels,
                1,
            )


if __name__ == "__main__":
    main()
