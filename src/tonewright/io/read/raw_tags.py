"""A raw file's EXIF tags, gathered from the places where each maker keeps them."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from io import BytesIO
from typing import TYPE_CHECKING

from tonewright.image.lens import FAULTS, Fault, RawShot
from tonewright.io.containers.boxes import Box
from tonewright.io.containers.jpeg import parse
from tonewright.io.metadata import exif, ifd
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, Directory, Field, read_first
from tonewright.io.refusals import Unreadable

if TYPE_CHECKING:
    import rawpy

_CANON_UUID = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_MAKER_NOTE, _CANON_LENS_MODEL = 0x927C, 0x0095
_FULL_FRAME_FOCAL_LENGTH = 0xA405
_CIFF_CAMERA, _CIFF_TIME = 0x080A, 0x180E
_CIFF_HEAP_KINDS, _CIFF_DEEPEST = (0x28, 0x30), 3


def tags_of(data: bytes) -> Directory:
    """The file's first TIFF directory with its EXIF and GPS tags, wherever its maker keeps them."""
    if data[4:12] == b"ftypcrx ":
        return _cr3_tags(data)
    if data.startswith(b"FUJIFILM"):
        # The tags are in the preview, whose place the header gives.
        with suppress(Unreadable):
            data = parse(data, int.from_bytes(data[84:88])).exif or b""
    structure = BytesIO(data)
    if data.startswith((b"IIR", b"IIU", b"MMOR")):
        # Olympus and Panasonic differ from TIFF only in the magic number.
        structure.write(b"II*\0" if data.startswith(b"II") else b"MM\0*")
    tags = read_first(structure)
    return _with_missing(tags, {exif.LENS_MODEL: _text(_canon_lens(tags, data))})


def with_maker_tags(tags: Directory, data: bytes, raw: "rawpy.RawPy") -> Directory:
    """Add what makers record only in their own tags, as Canon does with everything in a CRW."""
    shot = raw.other
    found = {
        exif.ISO: Field.of(ifd.SHORT, round(shot.iso_speed))
        if 1 <= shot.iso_speed < 2**16
        else None,
        exif.LENS_MAKE: _text(raw.lens.make),
        exif.LENS_MODEL: _text(raw.lens.model),
    }
    if data[6:14] == b"HEAPCCDR":
        records = dict(_ciff_records(memoryview(data)[int.from_bytes(data[2:6], "little") :]))
        names = records.get(_CIFF_CAMERA, b"").decode(errors="replace").split("\0")
        camera = zip((exif.MAKE, exif.MODEL), names, strict=False)
        tags = tags | {tag: Field.of_text(name) for tag, name in camera if name}
        # The camera's clock knows no time zone.
        seconds = int.from_bytes(records.get(_CIFF_TIME, b"")[:4], "little")
        date = f"{datetime.fromtimestamp(seconds, UTC):%Y:%m:%d %H:%M:%S}"
        found |= {
            exif.DATE_TAKEN: _text(date if seconds else ""),
            exif.EXPOSURE_TIME: _as_displayed(shot.shutter_speed),
            exif.F_NUMBER: _as_displayed(shot.aperture),
            exif.FOCAL_LENGTH: _as_displayed(shot.focal_length, digits=3),
        }
    return _with_missing(tags, found)


def shot_of(block: bytes, faults: frozenset[Fault] = FAULTS) -> RawShot:
    """The camera and lens that an EXIF block names. `faults` are those that the pixels have."""
    tags = exif.parse(block)
    found = exif.fields(tags) | exif.fields(tags, EXIF_POINTER)
    maker, camera, lens = (
        found[tag].text.strip() if tag in found else ""
        for tag in (exif.MAKE, exif.MODEL, exif.LENS_MODEL)
    )
    focal_length, full_frame, f_number = (
        float(exif.number({**found}, tag) or 0)
        for tag in (exif.FOCAL_LENGTH, _FULL_FRAME_FOCAL_LENGTH, exif.F_NUMBER)
    )
    return RawShot(maker, camera, lens, focal_length, full_frame, f_number, faults)


def _with_missing(tags: Directory, found: dict[int, Field | None]) -> Directory:
    """Add the fields of `found` that the tags lack or leave blank."""
    shot = exif.fields(tags, EXIF_POINTER)
    stated = {tag for tag, field in (exif.fields(tags) | shot).items() if field.data.strip(b"\0 ")}
    new = {tag: field for tag, field in found.items() if field and tag not in stated}
    return tags | {EXIF_POINTER: {**shot, **new}} if new else tags


def _text(text: str) -> Field | None:
    return Field.of_text(text.strip()) if text.strip() else None


def _as_displayed(value: float, digits: int = 2) -> Field | None:
    """Round a setting as a camera shows it: 1/100 for 0.00991, and 2.8 for 2.798."""
    if not 1e-6 < value < 1e6:
        return None
    shown = Fraction(f"{value:.{digits}g}") if value > 0.3 else 1 / Fraction(f"{1 / value:.2g}")
    return Field.of(ifd.RATIONAL, shown.numerator, shown.denominator)


def _canon_lens(tags: Directory, data: bytes) -> str:
    """The lens named in Canon's maker note, whose offsets count from the start of the file."""
    note = exif.content({**exif.fields(tags, EXIF_POINTER)}, _MAKER_NOTE)
    if not (data.startswith(b"II") and exif.content(tags, exif.MAKE).startswith(b"Canon")):
        return ""
    entries = min(int.from_bytes(note[:2], "little"), max(len(note) - 2, 0) // 12)
    for tag, _, length, offset in struct.iter_unpack("<HHII", note[2 : 2 + 12 * entries]):
        if tag == _CANON_LENS_MODEL and length > 4:
            return data[offset : offset + length].partition(b"\0")[0].decode(errors="replace")
    return ""


def _ciff_records(heap: memoryview, depth: int = 0) -> Iterator[tuple[int, bytes]]:
    """The camera and time records of a CRW, whose nested heaps each end with a table's place."""
    table = heap[int.from_bytes(heap[-4:], "little") :]
    entries = min(int.from_bytes(table[:2], "little"), max(len(table) - 2, 0) // 10, 127)
    for tag, length, offset in struct.iter_unpack("<HII", table[2 : 2 + 10 * entries]):
        content = heap[offset : offset + length]
        if tag >> 8 in _CIFF_HEAP_KINDS and depth < _CIFF_DEEPEST and length < len(heap):
            yield from _ciff_records(content, depth + 1)
        elif tag in (_CIFF_CAMERA, _CIFF_TIME):
            yield tag, bytes(content[:64])


def _cr3_tags(data: bytes) -> Directory:
    """The tags of a CR3, which keeps each directory as a TIFF structure of its own."""
    found: dict[bytes, bytes] = {}
    movie = Box.whole(data).find(b"moov")
    for box in movie.children() if movie else ():
        if box.kind == b"uuid" and box.rest().startswith(_CANON_UUID):
            box.take(len(_CANON_UUID))
            found = {child.kind: child.rest() for child in box.children()}
    main, shot, place = (
        read_first(BytesIO(found.get(kind, b""))) for kind in (b"CMT1", b"CMT2", b"CMT4")
    )
    return main | {EXIF_POINTER: shot, GPS_POINTER: place}
