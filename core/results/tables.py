"""Tidy UTF-8 tables."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from core.errors import UnusableError

FORMULA = (*"=+-@\t\r'",)  # A spreadsheet would run text that begins so. The last is the escape itself.
WORDS = {"": "nan", "true": "1", "false": "0"}
ROWS_AT_ONCE = 20_000  # Bounds the memory that a long table's text takes.


def write_table(path: Path, columns: Mapping[str, ArrayLike]) -> None:
    """Write columns of equal length. Booleans are `true` and `false`; NaN is an empty field."""
    arrays = [np.asarray(column) for column in columns.values()]
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(columns)
        for first in range(0, len(arrays[0]), ROWS_AT_ONCE):
            table.writerows(zip(*(_fields(a[first : first + ROWS_AT_ONCE]) for a in arrays), strict=True))


def calibrated(name: str, values: ArrayLike, scale: float | None) -> dict[str, np.ndarray]:
    """The column `name` in physical units, or no column where the calibration is unknown."""
    return {} if scale is None else {name: np.asarray(values) * scale}


def _fields(column: np.ndarray) -> list[Any]:
    if column.dtype.kind == "b":
        return np.where(column, "true", "false").tolist()
    if column.dtype.kind == "f":
        return [f"{value:.7g}" if value == value else "" for value in column.tolist()]
    if column.dtype.kind == "U":
        return [f"'{text}" if text.startswith(FORMULA) else text for text in column.tolist()]
    return column.tolist()


def read_columns(path: Path, names: Sequence[str]) -> np.ndarray:
    """Numbers and booleans of one of our tables, as floats [column, row]."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file)
            header = next(rows, [])
            wanted = [header.index(name) for name in names]
            fields = (WORDS.get(row[i], row[i]) for row in rows for i in wanted)
            return np.fromiter(map(float, fields), float).reshape(-1, len(names)).T
    except (ValueError, IndexError, csv.Error):
        raise UnusableError(f"{path} is not as vesigram wrote it. Restore it, or analyse again.") from None
