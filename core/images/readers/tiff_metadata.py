"""Calibration and channel names, from wherever each kind of TIFF keeps them."""

import math
from dataclasses import replace
from xml.etree import ElementTree

import tifffile

from core.images.stack import UNNAMED, Stack
from core.images.units import micrometres, seconds

LARGEST_PIXEL_UM = 20.0  # A coarser resolution tag is a printer's or a screen's, not a microscope's.


def described(stack: Stack, tiff: tifffile.TiffFile, series: int) -> Stack:
    stack = _described(stack, tiff, series)
    across, down = tiff.series[series].keyframe.resolution
    if stack.pixel_um and not math.isclose(across, down, rel_tol=0.01):
        note = "The pixels are not square, so no one size describes them: results are in pixels alone."
        return replace(stack, pixel_um=None, assumptions=[note])
    return stack


def _described(stack: Stack, tiff: tifffile.TiffFile, series: int) -> Stack:
    kind = tiff.series[series].kind
    if kind == "ome":
        return _ome(stack, tiff, series)
    if kind == "imagej":
        return _imagej(stack, tiff)
    return replace(stack, pixel_um=_tagged_pixel(tiff.pages.first))


def _ome(stack: Stack, tiff: tifffile.TiffFile, series: int) -> Stack:
    pixels = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels")[series]
    channels = pixels.findall("{*}Channel")
    return replace(
        stack,
        format="OME-TIFF",
        pixel_um=micrometres(pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeXUnit", "µm")),
        z_step_um=micrometres(pixels.get("PhysicalSizeZ"), pixels.get("PhysicalSizeZUnit", "µm")),
        interval_s=seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")),
        channels=[channel.get("Name") or str(c) for c, channel in enumerate(channels)],
    )


def _imagej(stack: Stack, tiff: tifffile.TiffFile) -> Stack:
    said, per_unit = tiff.imagej_metadata or {}, tiff.pages.first.resolution[0]
    unit = said.get("unit")
    z_step = micrometres(said.get("spacing"), said.get("zunit", unit))
    slices_may_be_time = "T" not in stack.axes and "spacing" not in said
    return replace(
        stack,
        format="ImageJ TIFF",
        axes=stack.axes.replace("Z", UNNAMED) if slices_may_be_time else stack.axes,
        pixel_um=micrometres(1 / per_unit, unit) if per_unit else None,
        z_step_um=z_step,
        interval_s=seconds(said.get("finterval"), said.get("tunit", "s")),
    )


def _tagged_pixel(page: tifffile.TiffPage) -> float | None:
    if page.resolutionunit == tifffile.RESUNIT.NONE:
        return None
    per_um = page.get_resolution(tifffile.RESUNIT.MICROMETER)[0]
    return 1 / per_um if per_um > 1 / LARGEST_PIXEL_UM else None
