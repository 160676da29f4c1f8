"""Reading a 2 GB uncompressed stack beside tifffile alone, and inspecting it. Each is a whole process."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.processes import timed

OURS = """
import sys, pathlib
from core.images.opening import open_image
with open_image([pathlib.Path(sys.argv[1])]) as image:
    for t in range(image.info.sizes.T):
        image.volume(t)
"""
WHOLE = "import sys, tifffile; tifffile.imread(sys.argv[1])"
BY_PAGE = "import sys, tifffile\nfor page in tifffile.TiffFile(sys.argv[1]).pages: page.asarray()"


def main():
    plane = np.random.default_rng(0).integers(0, 4096, (512, 512), np.uint16)
    print("| 2 GB stack | Seconds | MB |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stack.tif"
        planes = (plane for _ in range(4000))
        tifffile.imwrite(path, planes, shape=(400, 10, 512, 512), dtype="u2", imagej=True, metadata={"axes": "TZYX"})
        for name, arguments in {
            "vesigram, every frame": ["-c", OURS],
            "`tifffile.imread`": ["-c", WHOLE],
            "tifffile, page by page": ["-c", BY_PAGE],
            "`vesigram inspect`": ["-m", "vesigram", "inspect"],
        }.items():
            seconds, megabytes = np.median([timed([sys.executable, *arguments, path]) for _ in range(5)], axis=0)
            print(f"| {name} | {seconds:.2f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
