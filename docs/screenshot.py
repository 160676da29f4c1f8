"""`python -m docs.screenshot` takes the README's picture, of simulated cells."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from app.server import serving
from benchmarks.inputs import wandering, write_frames
from tests.browser import chromium
from vesigram import Client
from worker.settings import Settings

with (
    tempfile.TemporaryDirectory() as data,
    serving(Settings(data=data, log_level="WARNING")) as url,
    chromium() as browser,
):
    movie = write_frames(Path(data, "simulated-cells.tif"), wandering(np.random.default_rng(3)), 60)
    result = Client(url).run("cells", movie, pixel_um=0.3, interval_s=10, labels={"condition": "control"})
    page = browser.new_page(viewport={"width": 1360, "height": 880})
    page.goto(f"{url}/#/jobs/{result.id}")
    page.locator(".picks button").first.click()
    page.locator(".anglegram").wait_for()
    picture = Image.open(io.BytesIO(page.screenshot()))
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(Path(__file__).with_name("viewer.png"), optimize=True)
