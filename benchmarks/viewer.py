"""The page's viewer in Chromium, from a key or a click until what it asks for is on the screen."""

import time
from functools import partial

import numpy as np

from benchmarks.tables import heading, row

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
    page.locator(selector).first.wait_for()
    return time.perf_counter() - start


def table(page, addresses):
    heading(
        "Viewer, at ten times the paper's size", "Opening", "A step: median", "95th percentile", "A site or a clump"
    )
    for name, address in addresses.items():
        page.goto("about:blank")
        opening = seconds_until(page, partial(page.goto, address), ".viewer:has([data-frame]) .picks button")
        steps = np.percentile(page.evaluate(STEP, 100), (50, 95))
        detail = seconds_until(page, page.locator(".picks button").first.click, ".chart")
        row(name, f"{opening:.1f} s", *(f"{each:.0f} ms" for each in steps), f"{detail:.1f} s")
