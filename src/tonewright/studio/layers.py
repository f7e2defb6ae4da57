"""The names for the layer menu."""

from pathlib import Path

from tonewright.io.formats import exr
from tonewright.io.formats.exr_layers import layers_of
from tonewright.io.refusals import Unreadable


def layer_names(path: Path) -> list[str]:
    """An EXR file's layers. Another file has none, and a damaged one says so when it is shown."""
    if path.suffix.lower() not in (".exr", ".sxr"):
        return []
    try:
        with exr._opened(path) as source:
            count = source.spec().get_int_attribute("oiio:subimages", 1)
            return [layer.name for layer in layers_of([source.spec(part) for part in range(count)])]
    except (Unreadable, OSError):
        return []
