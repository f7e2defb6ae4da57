"""The record inside each output of the source, settings and renderer that made it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tonewright.io.metadata.additions import Additions, picture_additions
from tonewright.io.write import integrity
from tonewright.io.write.formats import contents_of, read_record

RENDERER = 6
"""Raise this in any release that gives other pixels for the same source and settings."""


@dataclass(frozen=True)
class Record:
    """What an output was made from. Two records are equal when they describe the same picture."""

    source_sha256: str
    settings: dict[str, object]
    source_name: str = field(default="", compare=False)
    renderer: int = RENDERER

    def __str__(self) -> str:
        return json.dumps(vars(self), separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> "Record | None":
        return cls.of(integrity.parse_record(text))

    @classmethod
    def of(cls, entries: Mapping[str, Any]) -> "Record | None":
        # Release 0.1.0 named no renderer.
        named: dict[str, Any] = {"renderer": 1, **entries}
        if not named.keys() >= cls.__dataclass_fields__.keys():
            return None
        record = cls(*(named[name] for name in cls.__dataclass_fields__))
        kinds = tuple(map(type, vars(record).values()))
        return record if kinds == (str, dict, str, int) else None

    @classmethod
    def carried_by(cls, path: Path) -> "Record | None":
        """The file's record, if it has one, without checking whether it has been edited since."""
        return cls.of(read_record(path))

    @classmethod
    def of_output(cls, path: Path) -> "Record | None":
        """The file's record, or None if it is not, or no longer, Tonewright's picture."""
        output = inspect_image(path)
        return None if output is None or output.condition == "changed" else output.record


@dataclass(frozen=True)
class Output:
    """A file that carries a record, as it is now."""

    record: Record
    condition: Literal["intact", "changed"]
    additions: Additions | None = None


def inspect_image(path: Path) -> Output | None:
    """Read an output's record, and check its picture and tags. None if it has no record."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a long name
        return None
    try:
        with path.open("rb") as file:
            contents = contents_of(file, path.suffix)
            entries = integrity.parse_record(contents.record)
            if (record := Record.of(entries)) is None:
                return None
            condition: Any = "intact" if integrity.is_intact(file, contents) else "changed"
            tags = contents.exif, contents.xmp, contents.remarks
            return Output(record, condition, picture_additions(*tags, str(entries.get("tags", ""))))
    except OSError:
        return None
