"""Tonewright turns high-dynamic-range images into natural photographs."""

from importlib import import_module
from typing import TYPE_CHECKING

from tonewright.errors import FileError, InputError, TonewrightError

if TYPE_CHECKING:
    from tonewright import nn as nn
    from tonewright.brackets.merge import merge
    from tonewright.image.scene import Scene
    from tonewright.image.strips import set_threads
    from tonewright.io.read.reader import read
    from tonewright.io.write.writer import write
    from tonewright.jobs.video.library import read_video, tonemap_frames, write_video
    from tonewright.pipeline import tonemap

__version__ = "0.2.0"
__all__ = [
    "FileError",
    "InputError",
    "Scene",
    "TonewrightError",
    "merge",
    "read",
    "read_video",
    "set_threads",
    "tonemap",
    "tonemap_frames",
    "write",
    "write_video",
]

# Imported on first use, so that the command line starts without the image libraries.
_HOMES = {
    "Scene": "image.scene",
    "merge": "brackets.merge",
    "read": "io.read.reader",
    "read_video": "jobs.video.library",
    "set_threads": "image.strips",
    "tonemap": "pipeline",
    "tonemap_frames": "jobs.video.library",
    "write": "io.write.writer",
    "write_video": "jobs.video.library",
}


def __getattr__(name: str) -> object:
    if name == "nn":
        return import_module(f"{__name__}.nn")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
