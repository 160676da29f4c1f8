"""A result's table as typed columns."""

import csv
import io
from contextlib import suppress

import numpy as np

# A label is text even if it reads as a number, so that replicate 01 stays 01.
TEXT = {"condition", "control", "replicate", "result", "file", "unit"}


def columns_of(text: str) -> dict[str, np.ndarray]:
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    return {name: _typed(name, [row[n] for row in rows]) for n, name in enumerate(header)}


def _typed(name: str, fields: list[str]) -> np.ndarray:
    if name not in TEXT:
        if fields and set(fields) <= {"true", "false"}:
            return np.array(fields) == "true"
        with suppress(ValueError):
            return np.array([*map(int, fields)], np.int64)
        with suppress(ValueError):
            return np.array([float(field or "nan") for field in fields])
    return np.array([field.removeprefix("'") for field in fields], str)  # It keeps a spreadsheet from running text.
