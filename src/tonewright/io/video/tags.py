"""A video file's tags: those that it carries over, a user's changes, and Tonewright's own record.

FFmpeg misses or misreads some of those in an MP4 or MOV file, so they come from its boxes.
"""

import hashlib
import mmap
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import cast

from av.container import InputContainer

from tonewright.errors import FileError
from tonewright.io.containers.boxes import Box, packed_box
from tonewright.io.metadata.additions import Additions
from tonewright.io.metadata.exif import PROGRAM
from tonewright.io.metadata.output import has_position
from tonewright.io.video.container import opened, reading

DATE = "creation_time"
_SOFTWARE, _RECORD = "software", "tonewright_record"
_SEAL, _FINGERPRINTS = "tonewright_seal", "tonewright_tags"
_BLANK_SEAL = "unsealed".ljust(32, "-")
_APPLE_LOCATION = "com.apple.quicktime.location.ISO6709"
# These describe the old file's coding, or tie it to a Live Photo's picture. FFmpeg also repeats
# the position under its language's name.
_OUTDATED = re.compile(
    rf"major_brand|minor_version|compatible_brands|encoder|duration|{_SOFTWARE}|tonewright_.*"
    r"|location-[a-z]{3}"
    r"|.*(hdr|dolby|dovi|content\.identifier|live-photo|itunsmpb).*",
    re.I,
)
_PLACE_TAG = re.compile("location|gps|xyz|latitude|longitude|altitude|city|country", re.I)

_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
# A track's header ends with its matrix, whose first five numbers these are, and then its size.
_UPRIGHT, _MATRIX_FROM_END = struct.pack(">5i", 1 << 16, 0, 0, 0, 1 << 16), 44
_WINDOWS_TAGS = b"Xtra"
_SECONDS_FROM_1904_TO_1970 = 2_082_844_800
_VIDEO_DESCRIPTION_BYTES = 78
_TO_DESCRIPTIONS = b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd"
# The boxes of Google's Spherical Video: those of version 2, and the one of version 1.
_LAYOUTS, _SPHERE_UUID = (b"st3d", b"sv3d"), bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_TEXT = (1).to_bytes(4)


@dataclass(frozen=True)
class Privacy:
    """What of a clip's tags, chapter titles and captions must stay out of its video."""

    strip_metadata: bool = False
    strip_location: bool = False

    def __bool__(self) -> bool:
        return self.strip_metadata or self.strip_location

    def allowed(self, tags: Mapping[str, str]) -> dict[str, str]:
        return {
            name: text
            for name, text in tags.items()
            if not self.strip_metadata
            and not (self.strip_location and (_PLACE_TAG.search(name) or has_position(text)))
        }


def carried_tags(
    source: Mapping[str, str], record: str, notice: str | None, additions: Additions | None
) -> dict[str, str]:
    """The output's tags, with a blank for `seal` to fill. `notice` replaces the copyright."""
    tags = _descriptive(source)
    folded = {name.lower(): value for name, value in tags.items()}
    # Apple's programs read only their own tag for the position, and others only the plain one.
    if position := folded.get("location") or folded.get(_APPLE_LOCATION.lower()):
        missing = (name for name in ("location", _APPLE_LOCATION) if name.lower() not in folded)
        tags |= dict.fromkeys(missing, position)
    tags = _with_copyright(tags, notice)
    own = {_SOFTWARE: PROGRAM, _RECORD: record, _SEAL: _BLANK_SEAL}
    own[_FINGERPRINTS] = " ".join(sorted(_marks(tags).values()))
    if additions is not None:
        tags = _with_copyright(additions.onto(tags, _marks(tags)), notice)
    return tags | own


def _with_copyright(tags: dict[str, str], notice: str | None) -> dict[str, str]:
    if not notice:
        return tags
    others = {name: text for name, text in tags.items() if "copyright" not in name.lower()}
    return others | {"copyright": notice}


def _descriptive(tags: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in tags.items() if not _OUTDATED.fullmatch(name)}


def read_tags(path: Path) -> dict[str, str]:
    with opened(path) as container, reading(path):
        keys = _read_keys(path)
        tags = dict(keys)
        for name, raw in container.metadata.items():
            text = raw.encode(errors="surrogateescape").decode(errors="replace")
            # FFmpeg mixes up two lists of keys, and from release 9 joins a repeated tag's values.
            if name not in keys:
                tags[name] = text
            elif name != DATE and (other := _without(text, keys.values())):
                tags[name] = other
        return tags


def _without(joined: str, values: Iterable[str]) -> str:
    """What is left of a list with semicolons once these values are taken out."""
    rest = f";{joined};"
    for value in sorted(values, key=len, reverse=True):
        rest = rest.replace(f";{value};", ";")
    return rest[1:-1]


def header_date(tags: Mapping[str, str]) -> datetime | None:
    """The date of recording, if an MP4's headers can hold it exactly as its tag spells it."""
    with suppress(KeyError, ValueError):
        date = datetime.strptime(tags[DATE], "%Y-%m-%dT%H:%M:%S.000000%z")
        return date if 1970 < date.year < 2040 and tags[DATE].endswith("Z") else None
    return None


def read_additions(path: Path) -> Additions:
    tags = read_tags(path)
    with reading(path):
        xmp = _read_xmp(path)
    own = _descriptive(tags)
    found = Additions.of(own, _marks(own), _tag(tags, _FINGERPRINTS).split(), [xmp])
    allowed = Privacy(strip_location=True).allowed(found.added)
    return replace(found, has_location=bool(xmp) or allowed != found.added)


def _marks(tags: Mapping[str, str]) -> dict[str, str]:
    """Each tag's fingerprint. It is too short to find a place by, once its tag is removed."""
    return {
        name: hashlib.sha256(f"{name.lower()}={text}".encode(errors="replace")).hexdigest()[:4]
        for name, text in tags.items()
    }


def seal(path: Path) -> None:
    """Put the digest of a finished file's tracks in the place of the blank."""
    with opened(path) as container:
        digest = _digest(container)
    with path.open("rb+") as file, mmap.mmap(file.fileno(), 0) as content:
        if (place := content.find(_BLANK_SEAL.encode())) < 0:
            raise OSError("the file came out without its tags")
        content[place : place + len(digest)] = digest.encode()


def read_record(path: Path) -> str:
    """The text of what Tonewright made the video from. Empty for any other file."""
    with suppress(FileError):
        tags = read_tags(path)
        # Release 0.1.0 kept it in the Software tag.
        return _tag(tags, _RECORD) or _tag(tags, _SOFTWARE)
    return ""


def is_intact(path: Path) -> bool:
    """Whether the tracks are as they were sealed. An editor often copies the tags."""
    with suppress(FileError), opened(path) as container, reading(path):
        is_sealed = _tag(read_tags(path), _SEAL) == _digest(container)
        return is_sealed and not _has_edits_that_cannot_pass(path)
    return False


def _tag(tags: Mapping[str, str], wanted: str) -> str:
    """Matroska spells names in capitals."""
    return next((text for name, text in tags.items() if name.lower() == wanted), "")


def _digest(container: InputContainer) -> str:
    """Of each track apart, so that a tool which only edits tags may lay the file out anew."""
    tracks = {stream.index: hashlib.sha256() for stream in container.streams}
    for packet in container.demux():
        tracks[packet.stream.index].update(packet)
    whole = hashlib.sha256(b"".join(track.digest() for track in tracks.values()))
    return whole.hexdigest()[: len(_BLANK_SEAL)]


def _read_keys(path: Path) -> dict[str, str]:
    """The named text tags: FFmpeg's own list, and over it Apple's and ExifTool's."""
    with _boxes(path) as file:
        lists = *_within(file, b"moov", b"udta", b"meta"), *_within(file, b"moov", b"meta")
        return {name: text for meta in lists for name, text in _keys_in(meta)}


def _read_xmp(path: Path) -> bytes:
    with _boxes(path) as file:
        extensions = (box.rest() for box in _within(file, b"uuid"))
        packet = next((each[16:] for each in extensions if each[:16] == _XMP_UUID), b"")
        return next((box.rest() for box in _within(file, b"moov", b"udta", b"XMP_")), packet)


def read_log_curve(path: Path) -> str:
    """Apple's name for a video track's log curve. Empty if it has none."""
    with _boxes(path) as file:
        for description in _video_descriptions(file):
            if (curve := description.find(b"logs")) is not None:
                return curve.rest().rstrip(b"\0").decode(errors="replace")
    return ""


def append_xmp(path: Path, packet: bytes) -> None:
    with path.open("ab") as file:
        file.write(packed_box(b"uuid", _XMP_UUID + packet))


def copy_layout(source: Path, target: Path) -> bool:
    """Give a finished video its source's 360° and 3D boxes, which PyAV cannot write.

    False if the source has none. The target's index moves to its end, so no frame has to move.
    """
    with _boxes(source) as file:
        found = (box for each in _video_descriptions(file) for box in each.children())
        current = {
            box.kind: packed_box(box.kind, box.rest()) for box in found if box.kind in _LAYOUTS
        }
        extensions = (box.rest() for box in _within(file, b"moov", b"trak", b"uuid"))
        older = [packed_box(b"uuid", each) for each in extensions if each[:16] == _SPHERE_UUID]
    if not (current or older):
        return False
    with _boxes(target) as file:
        # From the movie down to the description of its first track, which is the video.
        chain = [next(_within(file, *_TO_DESCRIPTIONS[: depth + 1])) for depth in range(6)]
        chain.append(next(replace(chain[-1], position=chain[-1].position + 8).children()))
        start = chain[0].position - 8
        index = bytearray(file.data[start : chain[0].end])
    blank = packed_box(b"free", bytes(len(index) - 8))
    for boxes, added in ((chain[:2], b"".join(older[:1])), (chain, b"".join(current.values()))):
        index[boxes[-1].end - start : boxes[-1].end - start] = added
        for size in (slice(box.position - 8 - start, box.position - 4 - start) for box in boxes):
            index[size] = (int.from_bytes(index[size]) + len(added)).to_bytes(4)
    with target.open("rb+") as output:
        output.seek(start)
        output.write(blank)
        output.seek(0, 2)
        output.write(index)
    return True


def write_date(path: Path, date: datetime) -> None:
    """Set the times of creation and of change in the headers of the movie and its tracks."""
    seconds = int(date.timestamp()) + _SECONDS_FROM_1904_TO_1970
    with _boxes(path) as file:
        places = [
            (header.position + 4, 8 if header.rest()[0] else 4)
            for kinds in ([b"mvhd"], [b"trak", b"tkhd"], [b"trak", b"mdia", b"mdhd"])
            for header in _within(file, b"moov", *kinds)
        ]
    with path.open("rb+") as target:
        for position, size in places:
            target.seek(position)
            target.write(seconds.to_bytes(size) * 2)


def _has_edits_that_cannot_pass(path: Path) -> bool:
    """It was turned, or tagged in Windows Explorer, whose box FFmpeg cannot write."""
    with _boxes(path) as file:
        headers = _within(file, b"moov", b"trak", b"tkhd")
        is_turned = any(not box.rest()[-_MATRIX_FROM_END:].startswith(_UPRIGHT) for box in headers)
        return is_turned or any(_within(file, b"moov", b"udta", _WINDOWS_TAGS))


def _keys_in(meta: Box) -> Iterator[tuple[str, str]]:
    if meta.rest().startswith(bytes(4)):  # MP4 has a version here, and QuickTime none.
        meta.take(4)
    if (keys := meta.find(b"keys")) is None:
        return
    keys.position += 8
    names = dict(enumerate((each.rest() for each in keys.children()), 1))
    for item in (each for items in _within(meta, b"ilst") for each in items.children()):
        name, data = names.get(int.from_bytes(item.kind)), item.find(b"data")
        if name and data and data.rest().startswith(_TEXT):
            yield name.decode(errors="replace"), data.rest()[8:].decode(errors="replace")


@contextmanager
def _boxes(path: Path) -> Iterator[Box]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield Box.whole(cast(bytes, content) if content[4:8] == b"ftyp" else b"")


def _within(box: Box, kind: bytes, *deeper: bytes) -> Iterator[Box]:
    for child in box.children():
        if child.kind == kind:
            yield from _within(child, *deeper) if deeper else [child]


def _video_descriptions(file: Box) -> Iterator[Box]:
    """Each track's description, at the boxes that a video's has after its fixed fields."""
    for table in _within(file, *_TO_DESCRIPTIONS):
        table.position += 8
        for description in table.children():
            description.position += _VIDEO_DESCRIPTION_BYTES
            yield description
