"""What a user has done to an output's tags, so that its replacement can have the same.

An output records a short fingerprint of each tag that came from its source. A tag without one was
added or changed since, and a fingerprint without its tag was removed.
"""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self
from xml.etree.ElementTree import Element

from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, IPTC, Directory, Field
from tonewright.io.metadata.output import Metadata, tells_location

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
_FILE_NAMESPACES = (xmp.GAIN_MAP, xmp.CONTAINER, xmp.NOTE, xmp.TONEWRIGHT, "adobe:ns:meta/")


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
        """Compare the fingerprints that a file's tags have now, `marks`, with those `recorded`."""
        known = frozenset(recorded)
        added = {name: tags[name] for name, mark in marks.items() if mark not in known}
        return cls(added, frozenset(map(_folded, marks)), known, tuple(filter(None, blocks)))

    def __bool__(self) -> bool:
        return bool(self.added or self.blocks)

    def onto(self, tags: Mapping[Any, Any], marks: Mapping[Any, str]) -> dict[Any, Any]:
        """Make the same additions, changes and removals in a new file's tags."""
        as_before = {_folded(name) for name, mark in marks.items() if mark in self.recorded}
        gone = (as_before - self.present) | set(map(_folded, self.added))
        return {name: tags[name] for name in tags if _folded(name) not in gone} | self.added


def _folded(name: object) -> object:
    return name.lower() if isinstance(name, str) else name


def picture_additions(
    first: Directory, packets: Iterable[bytes], remarks: Iterable[bytes], fingerprints: str
) -> Additions:
    """Find the changes in a picture's EXIF, XMP and other blocks since `fingerprints_of` it."""
    parsed = [xmp.parse(each) for each in packets]
    tags = _flat(first, (each for packet in parsed for each in packet.properties))
    recorded = re.findall("." * _FINGERPRINT_LETTERS, fingerprints)
    found = Additions.of(tags, _marks(tags), recorded, remarks)
    # Comments and IPTC pass on unread, and may be compressed, so any of them may tell the place.
    has_location = bool(found.blocks) or any(
        _is_position(name) or name == (_FIRST, IPTC) or tells_location(value)
        for name, value in found.added.items()
    )
    prefixes = {home: prefix for packet in parsed for home, prefix in packet.prefixes.items()}
    return replace(found, has_location=has_location, prefixes=prefixes)


def with_additions(metadata: Metadata, additions: Additions) -> Metadata:
    """The metadata of a replacement, with the changes that the user made to the earlier file."""
    tags = _flat(metadata.exif, metadata.xmp.properties)
    marks = _marks(tags)
    # Half of one position and half of another would be a third place.
    if any(map(_is_position, additions.added)):
        tags = {name: value for name, value in tags.items() if not _is_position(name)}
    tags = additions.onto(tags, marks)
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
    """The text that an output's record keeps, to tell later which tags it was written with."""
    marks = list(_marks(_flat(metadata.exif, metadata.xmp.properties)).values())
    return "".join(sorted(marks[:_MOST_FINGERPRINTS]))


def _flat(first: Directory, properties: Iterable[Element]) -> Tags:
    tags: Tags = {
        (pointer, tag): value
        for pointer in (_FIRST, EXIF_POINTER, GPS_POINTER)
        for tag, value in exif.fields(first, pointer or None).items()
    }
    tags.update((each.tag, each) for each in properties)
    return tags


def _marks(tags: Tags) -> dict[Name, str]:
    """The fingerprint of each tag that describes the photograph, and not the file."""
    names = (name for name, value in tags.items() if not _is_of_the_file(name, value))
    values = {name: repr(_plain(tags[name])).encode() for name in names}
    # One short hash for a whole position: too little to find the place by, once it is removed.
    place = hashlib.sha256(b"".join(sorted(values[name] for name in filter(_is_position, values))))

    def mark(name: Name) -> str:
        value = place.digest()[:2] if _is_position(name) else values[name]
        hashed = hashlib.sha256(repr(name).encode() + value).digest()
        return base64.urlsafe_b64encode(hashed).decode()[:_FINGERPRINT_LETTERS]

    return {name: mark(name) for name in values}


def _is_of_the_file(name: Name, value: Field | Element) -> bool:
    if isinstance(name, str):
        return xmp.split_name(name)[0] in _FILE_NAMESPACES
    return name in _OF_THE_FILE or value == exif.DEFAULT_RESOLUTION.get(name[1])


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
