"""A directed graph with numbers on its nodes and edges, as GraphML.

networkx takes a second over the graph of one movie, which is a quarter of the whole analysis.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

Columns = Mapping[str, np.ndarray]


def write_graphml(
    path: Path, ids: np.ndarray, nodes: Columns, ends: tuple[np.ndarray, np.ndarray], edges: Columns
) -> None:
    """Column names must be plain words, and differ between `nodes` and `edges`."""
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for element, columns in (("node", nodes), ("edge", edges)):
            for name, values in columns.items():
                kind = "double" if values.dtype.kind == "f" else "long"
                file.write(f'<key id="{name}" for="{element}" attr.name="{name}" attr.type="{kind}"/>\n')
        file.write('<graph edgedefault="directed">\n')
        file.writelines(_elements('<node id="%d">', "</node>\n", (ids,), nodes))
        file.writelines(_elements('<edge source="%d" target="%d">', "</edge>\n", ends, edges))
        file.write("</graph>\n</graphml>\n")


def _elements(opening: str, closing: str, keys: tuple[np.ndarray, ...], columns: Columns) -> Iterator[str]:
    template = opening + "".join(f'<data key="{name}">%.7g</data>' for name in columns) + closing
    return (template % row for row in zip(*(each.tolist() for each in (*keys, *columns.values())), strict=True))
