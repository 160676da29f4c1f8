"""Rows as structured arrays, which take a fraction of the memory of tuples."""

from collections.abc import Iterable
from functools import cache
from typing import get_type_hints

import numpy as np

COLUMN_TYPES = {int: "i4", float: "f8", bool: "?", str: "U12"}


def packed(row: type, rows: Iterable[tuple]) -> np.ndarray:
    """`row` is the NamedTuple that the rows are."""
    return np.array(list(rows), _columns(row))


@cache
def _columns(row: type) -> np.dtype:
    return np.dtype([(name, COLUMN_TYPES[kind]) for name, kind in get_type_hints(row).items()])
