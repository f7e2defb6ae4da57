"""What the page sends."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tonewright.errors import InputError
from tonewright.io.read.reader import read
from tonewright.jobs.convert import check_output
from tonewright.jobs.plan import output_suffix
from tonewright.jobs.settings import Settings
from tonewright.jobs.sidecar import EDITED_TYPES, SETTING_TYPES, as_edit, typed
from tonewright.studio.library import Library

SUBFOLDER = "toned"
DEFAULT_FORMAT = "jpg"
READING = tuple(name for name in inspect.signature(read).parameters if name in EDITED_TYPES)
"""The settings that say how a file is read."""
MOST_FRAME_PIXELS = 40_000_000
Side = Annotated[int, Field(ge=1, le=1 << 14)]
Offset = Annotated[int, Field(ge=0, le=1 << 31)]
Share = Annotated[float, Field(ge=0, le=1)]
Reach = Annotated[float, Field(ge=-1000, le=1000)]
Point = tuple[Share, Share]
"""In the picture as it is shown, from its top left."""
Line = tuple[tuple[Reach, Reach], tuple[Reach, Reach]]
"""Like two `Point`s, but they may lie beside the picture."""
Text = Annotated[str, Field(max_length=1024, pattern=r"^[^\x00]*$")]
Values = dict[str, bool | int | float | Text | None]
"""Settings under their options' names, with a key in place of each file."""
Grouping = Literal["merged", "split", "none"]
"""Frames that were split stay apart even where `merge` would find them by their EXIF."""


def with_paths(values: Values, library: Library) -> dict[str, Any]:
    """The settings with each file's path in place of its key."""
    return {
        name: library.model(str(value)).file if value and EDITED_TYPES.get(name) is Path else value
        for name, value in values.items()
    }


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PictureEdit(_Message):
    """One picture, and the options of `map` that are its own."""

    picture: str
    settings: Values = {}

    def resolve(self, library: Library, output: Values) -> tuple[Settings, str]:
        """The picture's checked settings with the `output` options, and the output's suffix."""
        shared = {name: value for name, value in output.items() if name != "format"}
        for name in shared.keys() - (SETTING_TYPES.keys() - EDITED_TYPES.keys()):
            raise InputError(f"unknown output option {name!r}")
        settings = Settings.of(**as_edit(with_paths(self.settings, library)), **typed(shared))
        suffix = output_suffix(None, str(output.get("format", DEFAULT_FORMAT)), settings.depth)
        # The colour space is left to the reader, which can name the file.
        check_output(suffix, replace(settings, colorspace=None, ocio=None))
        return settings, suffix


class View(_Message):
    """The whole picture within a box, or with `corner` that much of it at its own size."""

    edit: PictureEdit
    output: Values = {}
    width: Side
    height: Side
    corner: tuple[Offset, Offset] | None = None
    """Left and top."""
    draft: bool = False
    """A quick likeness will do, since a slider is moving."""
    plain: bool = False
    """A plain exposure, in place of the operator and the controls."""
    thumbnail: bool = False

    @model_validator(mode="after")
    def _fits_a_screen(self) -> Self:
        if self.width * self.height > MOST_FRAME_PIXELS:
            raise ValueError("the view is too large")
        return self


class Export(_Message):
    edits: Annotated[list[PictureEdit], Field(min_length=1)]
    output: Values = {}
    destination: Literal["beside", "subfolder", "folder", "download"] = "beside"
    folder: Text = ""
    """As the user typed it: a whole path, or one from the pictures' folder."""
    shape: Text | None = None
    """The crop, such as 4:3, for each picture that has none of its own."""
    overwrite: bool = False
    """Replace each picture's own earlier export."""
    replace: dict[str, str] = {}
    """By picture, the version of the file in its way that the user agreed to lose."""


class Bracket(_Message):
    frames: list[str]
    grouping: Grouping
