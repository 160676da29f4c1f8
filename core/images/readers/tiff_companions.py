"""The other files that an OME-TIFF names. They must lie beside it, so that no upload can reach another's."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import tifffile

from core.errors import UnusableError


def companions(path: Path) -> tuple[str | None, tuple[str, ...]]:
    """The OME-XML, if another file holds it; and the names of the other files that hold planes."""
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        text = tiff.ome_metadata if tiff.pages else None
    if not text:
        return None, ()
    root, elsewhere = ElementTree.fromstring(text), None
    if (pointer := root.find("{*}BinaryOnly")) is not None:
        elsewhere = _metadata(_beside(path, pointer.get("MetadataFile", "")))
        root = ElementTree.fromstring(elsewhere)
        root.attrib.pop("UUID", None)  # It is that other file's, and tifffile would take it for this one's.
        elsewhere = ElementTree.tostring(root, encoding="unicode")
    references = {uuid.text: uuid.get("FileName", "") for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
    if not elsewhere and len(references) < 2:  # A single file, whatever it has been renamed to since.
        return None, ()
    names = {
        uuid.get("FileName", "") for uuid in root.iterfind(".//{*}TiffData/{*}UUID") if uuid.text != root.get("UUID")
    }
    return elsewhere, (path.name, *(_beside(path, name).name for name in sorted(names)))


def _beside(path: Path, name: str) -> Path:
    companion = path.parent / name
    if PureWindowsPath(name).name != name or name == ".." or companion.resolve().parent != path.resolve().parent:
        raise UnusableError(f"{path.name} refers to {name!r}, which is not in its own folder.")
    if not companion.is_file():
        raise UnusableError(f"{path.name} is incomplete: its companion file {name} is missing. Give them together.")
    return companion


def _metadata(path: Path) -> str:
    if path.suffix.lower() in (".ome", ".xml"):
        return path.read_text(encoding="utf-8")
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        return tiff.ome_metadata or ""
