"""The record inside each output of the source, settings and renderer that made it."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from tonewright.io.video.additions import VideoAdditions
from tonewright.io.write import seal
from tonewright.io.write.additions import Additions
from tonewright.io.write.formats import contents_of, read_software

RENDERER = 5
"""Raise this in any release that gives other pixels for the same source and settings."""

# It is kept in the Software tag.
_PREFIX = "Tonewright "


@dataclass(frozen=True)
class Record:
    """Two records are equal when they describe the same picture."""

    source_sha256: str
    settings: dict[str, object]
    source_name: str = field(default="", compare=False)
    renderer: int = RENDERER

    def __str__(self) -> str:
        """With the blanks that `write` fills with the seal."""
        entries = {"picture": seal.BLANK_DIGEST, **vars(self), "tags": ""}
        return _PREFIX + json.dumps(entries, separators=(",", ":"))

    @classmethod
    def parse(cls, text: str) -> "Record | None":
        if not text.startswith(_PREFIX):
            return None
        try:
            # Release 0.1.0 named no renderer.
            entries = {"renderer": 1} | json.loads(text.removeprefix(_PREFIX))
            record = cls(*(entries[name] for name in cls.__dataclass_fields__))
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
        kinds = tuple(map(type, vars(record).values()))
        return record if kinds == (str, dict, str, int) else None

    @classmethod
    def carried_by(cls, path: Path) -> "Record | None":
        """Quick, and blind to whether the picture has been edited since."""
        return cls.parse(read_software(path))

    @classmethod
    def of_output(cls, path: Path) -> "Record | None":
        """The file's record, or None if it is not, or no longer, Tonewright's picture."""
        output = inspect_image(path)
        return None if output is None or output.condition == "changed" else output.record


@dataclass(frozen=True)
class Output:
    """A file that carries a record, as it is now."""

    record: Record
    condition: seal.Condition
    additions: Additions | VideoAdditions | None = None


def inspect_image(path: Path) -> Output | None:
    """None for a file with no record."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a long name
        return None
    try:
        with path.open("rb") as file:
            contents = contents_of(file, path.suffix)
            if (record := Record.parse(contents.software)) is None:
                return None
            additions = Additions.of(contents, seal.fingerprints_in(contents.software))
            return Output(record, seal.condition(file, contents), additions)
    except OSError:
        return None
