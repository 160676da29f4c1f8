"""The page's viewer in Chromium, from a key or a click until what it asks for is on the screen."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from app.server import serving
from benchmarks.inputs import PAPER_FRAMES, PAPER_MOVIE, wandering, write_frames, write_movie
from core.vesicles.simulate import simulate
from tests.browser import WINDOW, chromium
from vesigram import Client
from worker.settings import Settings

# Steps follow each other at once, so reading ahead has no pause to hide in.
STEP = """async (frames) => {
    const canvas = document.querySelector(".screen canvas"), times = [];
    for (let n = 0; n < frames; n++) {
        const start = performance.now();
        await new Promise((shown) => {
            new MutationObserver(shown).observe(canvas, { attributeFilter: ["data-frame"] });
            canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
        });
        await new Promise(requestAnimationFrame);
        times.push(performance.now() - start);
    }
    return times;
}"""


def seconds_until(page, action, selector):
    start = time.perf_counter()
    action()
    page.locator(selector).first.wait_for(timeout=120_000)
    return time.perf_counter() - start


def row(page, address, name):
    opening = seconds_until(page, lambda: page.goto(address), ".viewer:has([data-frame]) .picks button")
    steps = page.evaluate(STEP, 100)
    detail = seconds_until(page, page.locator(".picks button").first.click, ".chart")
    median, slow = statistics.median(steps), np.percentile(steps, 95)
    print(f"| {name} | {opening:.1f} s | {median:.0f} ms | {slow:.0f} ms | {detail:.1f} s |", flush=True)


def main():
    print("| Input | Opening | A step: median | 95th percentile | A site or a clump |\n| --- | --- | --- | --- | --- |")
    movie, cells = simulate(PAPER_MOVIE)[0], wandering(np.random.default_rng(0))
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Settings(data=folder, log_level="WARNING")) as url,
        Client(url, progress=False) as client,
        chromium() as browser,
    ):
        for times in (1, 10):
            path, frames = Path(folder, "input.tif"), times * PAPER_FRAMES
            for analysis, name, write in (
                ("vesicles", f"395×345×10×{120 * times}", lambda: write_movie(path, movie, times)),  # noqa: B023
                ("cells", f"{frames:,} frames of 512×672", lambda: write_frames(path, cells, frames)),  # noqa: B023
            ):
                result = client.run(analysis, write())
                with browser.new_page(viewport=WINDOW) as page:
                    row(page, f"{url}/#/jobs/{result.id}", name)
                result.delete()


if __name__ == "__main__":
    main()
