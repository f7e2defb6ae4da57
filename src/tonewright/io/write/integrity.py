"""The digest in an output's record, which tells later whether its picture is as it was written.

The digest is of the coded picture, so checking it needs no decoding, and editing tags keeps it.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, BinaryIO

from tonewright.io.metadata import exif
from tonewright.io.write.contents import Contents, outside

_LENGTH_DIGITS, _HASH_DIGITS = 12, 32
_PLACEHOLDER = "pending".ljust(_LENGTH_DIGITS + _HASH_DIGITS, ".")
_BLOCK_BYTES = 1 << 20


def record_text(record: Mapping[str, object] | None, fingerprints: str = "") -> str:
    """The record as ASCII JSON, with its tags' fingerprints and room for `write_digest`."""
    if record is None:
        return ""
    entries = {"picture": _PLACEHOLDER, **record, "tags": fingerprints}
    return json.dumps(entries, separators=(",", ":"))


def parse_record(text: str) -> dict[str, Any]:
    """The entries of a record, or none. One from a Software tag begins with the program's name."""
    try:
        entries = json.loads(text.removeprefix("Tonewright "))
    except (ValueError, RecursionError):
        return {}
    return entries if isinstance(entries, dict) else {}


def write_digest(file: BinaryIO, contents: Contents) -> None:
    """Put the picture's digest in the room that `record_text` left."""
    digest = _digest(file, contents).encode()
    for start, stop in outside(contents.picture, file.seek(0, 2)):
        file.seek(start)
        if (offset := file.read(stop - start).find(_PLACEHOLDER.encode())) >= 0:
            file.seek(start + offset)
            file.write(digest)
            return
    raise OSError("the file came out without its record")


def is_intact(file: BinaryIO, contents: Contents) -> bool:
    """Whether the picture has its recorded digest, and has not been turned by a tag."""
    recorded = parse_record(contents.record).get("picture")
    return recorded == _digest(file, contents) and exif.orientation_in(contents.exif) == 1


def _digest(file: BinaryIO, contents: Contents) -> str:
    running, length, size = hashlib.sha256(contents.layout), 0, file.seek(0, 2)
    for start, stop in contents.picture:
        for position in range(start, min(stop, size), _BLOCK_BYTES):
            file.seek(position)
            running.update(block := file.read(min(_BLOCK_BYTES, stop - position)))
            length += len(block)
    return f"{length:0{_LENGTH_DIGITS}x}{running.hexdigest()[:_HASH_DIGITS]}"
