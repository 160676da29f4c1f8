"""Calibration and channel names, from wherever each kind of TIFF keeps them."""

from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from core.images.stack import UNNAMED, Stack
from core.images.units import micrometres, seconds

LARGEST_PIXEL_UM = 20.0  # A coarser resolution is a printer's or a screen's, not a microscope's.


def described(stacks: list[Stack], tiff: tifffile.TiffFile, kind: str | None) -> list[Stack]:
    if kind == "ome":
        images = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image")
        return [replace(stack, **_ome(image)) for stack, image in zip(stacks, images, strict=True)]
    describe = {"imagej": _imagej, "stk": _stk, "lsm": _lsm}.get(kind or "", _tagged)
    return [replace(stack, **describe(stack, tiff)) for stack in stacks]


def _ome(image: ElementTree.Element) -> dict[str, Any]:
    (pixels,) = image.findall("{*}Pixels")
    x, y, z = (micrometres(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "XYZ")
    firsts = [p for p in pixels.findall("{*}Plane") if p.get("TheZ") == p.get("TheC") == "0" and p.get("DeltaT")]
    firsts.sort(key=lambda plane: int(plane.get("TheT", 0)))
    return {
        "format": "OME-TIFF",
        "name": image.get("Name", ""),
        "pixel_um": x,
        "pixel_height_um": y,
        "z_step_um": z,
        "interval_s": seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")),
        "times_s": [float(p.get("DeltaT", 0)) * (seconds(1, p.get("DeltaTUnit", "s")) or 0) for p in firsts],
        "channels": [channel.get("Name", "") for channel in pixels.findall("{*}Channel")],
    }


def _imagej(stack: Stack, tiff: tifffile.TiffFile) -> dict[str, Any]:
    said = tiff.imagej_metadata or {}
    unit, (across, down) = said.get("unit"), tiff.pages.first.resolution
    x, y = (micrometres(1 / n, said.get(key, unit)) if n else None for n, key in ((across, "unit"), (down, "yunit")))
    z = micrometres(said.get("spacing"), said.get("zunit", unit))
    slices_may_be_time = "T" not in stack.axes and z is None and said.get("spacing", 1) == 1
    printed = x is not None and x > LARGEST_PIXEL_UM and unit in ("cm", "inch")
    return _signed(stack, said) | {
        "format": "ImageJ TIFF",
        "axes": stack.axes.replace("Z", UNNAMED) if slices_may_be_time else stack.axes,
        "pixel_um": None if printed else x,
        "pixel_height_um": y,
        "z_step_um": z,
        "interval_s": seconds(said.get("finterval"), said.get("tunit", "s")),
    }


def _signed(stack: Stack, said: dict[str, Any]) -> dict[str, Any]:
    """ImageJ stores signed 16-bit pixels as unsigned ones, with a calibration that takes the difference off."""
    if stack.dtype.name != "uint16" or [said.get(key) for key in ("cf", "c0", "c1")] != [0, -(2**15), 1]:
        return {}
    return {"dtype": np.dtype(np.int16), "read": lambda index: (stack.read(index) ^ np.uint16(2**15)).view(np.int16)}


def _stk(stack: Stack, tiff: tifffile.TiffFile) -> dict[str, Any]:
    said = tiff.stk_metadata or {}
    unit = said.get("CalibrationUnits") if said.get("SpatialCalibration") else None
    created = said.get("DatetimeCreated", np.zeros(0, "M8[s]"))
    return {
        "format": "MetaMorph STK",
        "pixel_um": micrometres(said.get("XCalibration"), unit),
        "pixel_height_um": micrometres(said.get("YCalibration"), unit),
        "z_step_um": micrometres(said.get("ZDistance", [0])[-1], "µm"),
        "times_s": ((created - created[:1]) / np.timedelta64(1, "s")).tolist(),
    }


def _lsm(stack: Stack, tiff: tifffile.TiffFile) -> dict[str, Any]:
    said = tiff.lsm_metadata or {}
    return {
        "format": "LSM",
        "pixel_um": micrometres(said.get("VoxelSizeX"), "m"),
        "pixel_height_um": micrometres(said.get("VoxelSizeY"), "m"),
        "z_step_um": micrometres(said.get("VoxelSizeZ"), "m"),
        "interval_s": seconds(said.get("TimeIntervall"), "s"),
        "times_s": list(said.get("TimeStamps", ())),
        "channels": said.get("ChannelColors", {}).get("ColorNames", []),
    }


def _tagged(stack: Stack, tiff: tifffile.TiffFile) -> dict[str, Any]:
    page = tiff.pages.first
    across, down = page.get_resolution(tifffile.RESUNIT.MICROMETER)
    if page.resolutionunit == tifffile.RESUNIT.NONE or min(across, down) < 1 / LARGEST_PIXEL_UM:
        return {}
    return {"pixel_um": micrometres(1 / across, "µm"), "pixel_height_um": micrometres(1 / down, "µm")}
