"""What a user has done to an output's tags, so that its replacement can have the same.

An output records a short fingerprint of each tag that came from its source. A tag without one was
added or changed since, and a fingerprint without its tag was removed.
"""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from tonewright.io.metadata import carry_over, exif, xmp
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, IPTC, Directory, Field
from tonewright.io.metadata.output import Metadata
from tonewright.io.write.contents import Contents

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
    """True if there are any."""

    added: Tags
    present: frozenset[Name]
    recorded: frozenset[str]
    remarks: tuple[bytes, ...]
    prefixes: dict[str, str]

    @classmethod
    def of(cls, contents: Contents, fingerprints: str) -> "Additions":
        packets = [xmp.parse(each) for each in contents.xmp]
        tags = _tags(contents.exif, (each for packet in packets for each in packet.properties))
        starts = range(0, len(fingerprints), _FINGERPRINT_LETTERS)
        recorded = frozenset(fingerprints[at : at + _FINGERPRINT_LETTERS] for at in starts)
        return cls(
            {name: tags[name] for name, mark in _marks(tags).items() if mark not in recorded},
            frozenset(tags),
            recorded,
            tuple(contents.remarks),
            {home: prefix for packet in packets for home, prefix in packet.prefixes.items()},
        )

    def __bool__(self) -> bool:
        return bool(self.added or self.remarks)

    @property
    def has_location(self) -> bool:
        """Whether they may tell where the picture was taken. Any IPTC block may."""
        return (
            any(_is_position(name) or name == (_FIRST, IPTC) for name in self.added)
            or any(b"8BIM" in each or b"Raw profile" in each for each in self.remarks)
            or any(
                isinstance(each, Element) and carry_over.tells_location(each)
                for each in self.added.values()
            )
        )

    def onto(self, metadata: Metadata) -> Metadata:
        """A new picture's metadata, with the same additions, changes and removals."""
        marks = _marks(_tags(metadata.exif, metadata.xmp.properties))
        removed = {name for name in marks.keys() - self.present if marks[name] in self.recorded}
        # Half of one position and half of another would be a third place.
        if any(map(_is_position, self.added)):
            removed |= set(filter(_is_position, marks))
        tags = _flat(metadata.exif, metadata.xmp.properties)
        tags = {name: tags[name] for name in tags if name not in removed} | self.added
        first: Directory = {}
        for name, value in tags.items():
            if isinstance(name, tuple) and isinstance(value, Field):
                directory = first if name[0] == _FIRST else first.setdefault(name[0], {})
                assert isinstance(directory, dict)
                directory[name[1]] = value
        properties = [value for value in tags.values() if isinstance(value, Element)]
        packet = xmp.Packet(properties, self.prefixes | dict(metadata.xmp.prefixes))
        return replace(metadata, exif=first, xmp=packet, remarks=self.remarks)


def fingerprints_of(metadata: Metadata) -> str:
    marks = list(_marks(_tags(metadata.exif, metadata.xmp.properties)).values())
    return "".join(sorted(marks[:_MOST_FINGERPRINTS]))


def _flat(first: Directory, properties: Iterable[Element]) -> Tags:
    tags: Tags = {
        (pointer, tag): field
        for pointer in (_FIRST, EXIF_POINTER, GPS_POINTER)
        for tag, field in exif.fields(first, pointer or None).items()
    }
    tags.update((each.tag, each) for each in properties)
    return tags


def _tags(first: Directory, properties: Iterable[Element]) -> Tags:
    """Those that describe the photograph."""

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
    """The same for the ways in which tagging programs spell one value."""
    if isinstance(value, Field):
        return value.data
    named: list[object] = [(name, [], text) for name, text in value.items() if xmp.RDF not in name]
    children = [_plain(each) for each in value]
    parts = children if value.tag.endswith("}Seq") else sorted([*named, *children], key=repr)
    return value.tag, parts, "" if parts else (value.text or "").strip()
