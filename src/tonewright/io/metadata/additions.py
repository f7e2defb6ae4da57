"""What a user has done to an output's tags, so that its replacement can have the same.

An output records a short fingerprint of each tag that came from its source. A tag without one was
added or changed since, and a fingerprint without its tag was removed.
"""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self
from xml.etree.ElementTree import Element

from tonewright.io.metadata import carry_over, exif, xmp
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, IPTC, Directory, Field
from tonewright.io.metadata.output import Metadata

Name = tuple[int, int] | str
"""An EXIF tag after the pointer to its directory, or an XMP property."""
Tags = dict[Name, Field | Element]

_FIRST = 0
_FINGERPRINT_LETTERS = 4
# Keeps the record short. Any tags beyond these count as added, and so are kept.
_MOST_FINGERPRINTS = 1000
# Each file gets these anew, or they hold offsets into the old one.
_OF_THE_FILE = {
    *((_FIRST, tag) for tag in (exif.SOFTWARE, exif.ORIENTATION, exif.CHROMA_POSITION)),
    *((_FIRST, tag) for tag in (0x0111, 0x0117, 0x014A, 0x0201, 0x0202)),  # strips and thumbnails
    *((EXIF_POINTER, tag) for tag in (0x9000, 0x9101, 0x927C, *range(0xA000, 0xA006))),
    (GPS_POINTER, 0),
}
_FILE_NAMESPACES = (xmp.GAIN_MAP, xmp.CONTAINER, xmp.NOTE, xmp.TONEWRIGHT)
_TOOLKIT = "adobe:ns:meta/"


@dataclass(frozen=True)
class Additions:
    """The changes to one picture's or video's tags. True if any was added."""

    added: dict[Any, Any]
    present: frozenset[object]
    """The names of all its tags, in lower case, since Matroska spells them in capitals."""
    recorded: frozenset[str]
    blocks: tuple[bytes, ...] = ()
    """What passes on whole: a picture's comments and IPTC, or a video's XMP."""
    has_location: bool = False
    """Whether they may tell where it was taken."""
    prefixes: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        tags: Mapping[Any, Any],
        marks: Mapping[Any, str],
        recorded: Iterable[str],
        blocks: Iterable[bytes],
    ) -> Self:
        """`marks` are the fingerprints of the tags now, and `recorded` those when written."""
        known = frozenset(recorded)
        added = {name: tags[name] for name, mark in marks.items() if mark not in known}
        return cls(added, frozenset(map(_folded, tags)), known, tuple(filter(None, blocks)))

    def __bool__(self) -> bool:
        return bool(self.added or self.blocks)

    def onto(self, tags: Mapping[Any, Any], marks: Mapping[Any, str]) -> dict[Any, Any]:
        """A new file's tags, with the same additions, changes and removals."""
        as_before = {_folded(name) for name, mark in marks.items() if mark in self.recorded}
        gone = (as_before - self.present) | set(map(_folded, self.added))
        return {name: tags[name] for name in tags if _folded(name) not in gone} | self.added


def _folded(name: object) -> object:
    return name.lower() if isinstance(name, str) else name


def picture_additions(
    first: Directory, packets: Iterable[bytes], remarks: Iterable[bytes], fingerprints: str
) -> Additions:
    """From a picture's EXIF, XMP and other blocks, and what `fingerprints_of` gave for it."""
    parsed = [xmp.parse(each) for each in packets]
    tags = _tags(first, (each for packet in parsed for each in packet.properties))
    starts = range(0, len(fingerprints), _FINGERPRINT_LETTERS)
    recorded = (fingerprints[at : at + _FINGERPRINT_LETTERS] for at in starts)
    found = Additions.of(tags, _marks(tags), recorded, remarks)
    # Comments and IPTC pass on unread, and may be compressed, so any of them may tell the place.
    has_location = bool(found.blocks) or any(
        _is_position(name) or name == (_FIRST, IPTC) or carry_over.tells_location(value)
        for name, value in found.added.items()
    )
    prefixes = {home: prefix for packet in parsed for home, prefix in packet.prefixes.items()}
    return replace(found, has_location=has_location, prefixes=prefixes)


def with_additions(metadata: Metadata, additions: Additions) -> Metadata:
    tags = _flat(metadata.exif, metadata.xmp.properties)
    # Half of one position and half of another would be a third place.
    if any(map(_is_position, additions.added)):
        tags = {name: value for name, value in tags.items() if not _is_position(name)}
    tags = additions.onto(tags, _marks(_tags(metadata.exif, metadata.xmp.properties)))
    first: Directory = {}
    for name, value in tags.items():
        if isinstance(name, tuple) and isinstance(value, Field):
            directory = first if name[0] == _FIRST else first.setdefault(name[0], {})
            assert isinstance(directory, dict)
            directory[name[1]] = value
    properties = [value for value in tags.values() if isinstance(value, Element)]
    packet = xmp.Packet(properties, {**additions.prefixes, **metadata.xmp.prefixes})
    return replace(metadata, exif=first, xmp=packet, remarks=additions.blocks)


def fingerprints_of(metadata: Metadata) -> str:
    marks = list(_marks(_tags(metadata.exif, metadata.xmp.properties)).values())
    return "".join(sorted(marks[:_MOST_FINGERPRINTS]))


def _flat(first: Directory, properties: Iterable[Element]) -> Tags:
    tags: Tags = {
        (pointer, tag): value
        for pointer in (_FIRST, EXIF_POINTER, GPS_POINTER)
        for tag, value in exif.fields(first, pointer or None).items()
    }
    tags.update((each.tag, each) for each in properties)
    return tags


def _tags(first: Directory, properties: Iterable[Element]) -> Tags:
    """The tags that describe the photograph, and not the file."""

    def is_the_files(name: Name, value: Field | Element) -> bool:
        if isinstance(name, str):
            return xmp.split_name(name)[0] in (*_FILE_NAMESPACES, _TOOLKIT)
        return name in _OF_THE_FILE or value == exif.DEFAULT_RESOLUTION.get(name[1])

    tags = _flat(first, properties)
    return {name: value for name, value in tags.items() if not is_the_files(name, value)}


def _marks(tags: Tags) -> dict[Name, str]:
    values = {name: repr(_plain(value)).encode() for name, value in tags.items()}
    # One short hash for a whole position: too little to find the place by, once it is removed.
    place = hashlib.sha256(b"".join(sorted(values[name] for name in filter(_is_position, tags))))

    def mark(name: Name) -> str:
        value = place.digest()[:2] if _is_position(name) else values[name]
        hashed = hashlib.sha256(repr(name).encode() + value).digest()
        return base64.urlsafe_b64encode(hashed).decode()[:_FINGERPRINT_LETTERS]

    return {name: mark(name) for name in tags}


def _is_position(name: Name) -> bool:
    return name[0] == GPS_POINTER if isinstance(name, tuple) else "}gps" in name.lower()


def _plain(value: Field | Element) -> object:
    """A tag's value in a form that is the same however a tagging program spells it."""
    if isinstance(value, Field):
        return value.data
    named: list[object] = [(name, [], text) for name, text in value.items() if xmp.RDF not in name]
    children = [_plain(each) for each in value]
    parts = children if value.tag.endswith("}Seq") else sorted([*named, *children], key=repr)
    return value.tag, parts, "" if parts else (value.text or "").strip()
