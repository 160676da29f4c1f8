"""Lengths and times in a file's own units, as micrometres and seconds."""

import math

MICROMETRES = {
    "inch": 25_400.0,
    "m": 1e6,
    "meter": 1e6,
    "cm": 1e4,
    "centimeter": 1e4,
    "mm": 1e3,
    "millimeter": 1e3,
    "µm": 1.0,  # the micro sign
    "μm": 1.0,  # Greek mu
    "\\u00b5m": 1.0,  # ImageJ writes the escape itself
    "um": 1.0,
    "micron": 1.0,
    "micrometer": 1.0,
    "micrometre": 1.0,
    "nm": 1e-3,
    "nanometer": 1e-3,
    "å": 1e-4,
    "angstrom": 1e-4,
}
SECONDS = {
    "h": 3600.0,
    "hr": 3600.0,
    "hour": 3600.0,
    "min": 60.0,
    "minute": 60.0,
    "s": 1.0,
    "sec": 1.0,
    "second": 1.0,
    "ms": 1e-3,
    "msec": 1e-3,
    "millisecond": 1e-3,
    "µs": 1e-6,
    "us": 1e-6,
    "microsecond": 1e-6,
}


def micrometres(value: float | str | None, unit: str | None) -> float | None:
    """None for a missing or senseless value, and for a unit such as pixel."""
    return _converted(value, unit, MICROMETRES)


def seconds(value: float | str | None, unit: str | None) -> float | None:
    """None for a missing or senseless value, and for a unit such as frame."""
    return _converted(value, unit, SECONDS)


def _converted(value: float | str | None, unit: str | None, factors: dict[str, float]) -> float | None:
    name = str(unit).strip().lower()
    factor = factors.get(name) or factors.get(name.removesuffix("s"))
    if value is None or factor is None:
        return None
    converted = abs(float(value)) * factor
    return float(f"{converted:.9g}") if 0 < converted < math.inf else None
