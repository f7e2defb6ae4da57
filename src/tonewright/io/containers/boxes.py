"""ISO base media files: the boxes of JPEG XL, CR3 and MP4, and the items of HEIF and AVIF."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from tonewright.io.containers import Bytes
from tonewright.io.refusals import Damaged, Unsupported

_STILL_BRANDS = {b"avis": b"avif", b"hevc": b"heic", b"hevx": b"heix", b"msf1": b"mif1"}


@dataclass
class Box:
    """A box's content, read from the front."""

    kind: bytes
    data: Bytes
    position: int
    end: int

    @classmethod
    def whole(cls, data: Bytes) -> "Box":
        return cls(b"", data, 0, len(data))

    def take(self, count: int) -> bytes:
        if self.position + count > self.end:
            raise Damaged("the header ends early")
        self.position += count
        return self.data[self.position - count : self.position]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def version_and_flags(self) -> tuple[int, int]:
        return self.number(1), self.number(3)

    def rest(self) -> bytes:
        return self.data[self.position : self.end]

    def children(self) -> Iterator["Box"]:
        """The boxes from here on. One that is cut short comes last, with what there is of it."""
        position = self.position
        while position + 8 <= self.end:
            size, kind = struct.unpack(">I4s", self.data[position : position + 8])
            header = 16 if size == 1 else 8
            if size == 1:
                size = int.from_bytes(self.data[position + 8 : position + 16])
            size = size or self.end - position
            if size < header:
                return
            yield Box(kind, self.data, position + header, min(position + size, self.end))
            position += size

    def find(self, kind: bytes) -> "Box | None":
        return next((box for box in self.children() if box.kind == kind), None)


@dataclass
class Item:
    """A picture, a tile or a block of metadata in a HEIF file."""

    number: int
    kind: bytes
    flags_at: int
    properties: list[tuple[bytes, bytes]] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    extents: list[slice] = field(default_factory=list)
    range_flag_at: int | None = None
    """The place of the byte in its `nclx` colour box whose top bit stands for full range."""

    def find(self, kind: bytes, prefix: bytes = b"") -> bytes | None:
        """The first such property that starts with `prefix`, without it."""
        found = (body for each, body in self.properties if each == kind and body.startswith(prefix))
        return next((body[len(prefix) :] for body in found), None)


class Container:
    """The items of a HEIF or AVIF file (ISO 23008-12), which its decoders do not list."""

    def __init__(self, data: Bytes) -> None:
        self.data = data
        meta, self._movie = Box.whole(data).find(b"meta"), Box.whole(data).find(b"moov")
        if meta is None and self._movie is not None:
            raise Unsupported("an image sequence without a still picture")
        if meta is None:
            raise Damaged("it holds no still picture")
        meta.version_and_flags()
        boxes = {box.kind: box for box in meta.children()}
        if not boxes.keys() >= {b"pitm", b"iinf", b"iloc", b"iprp"}:
            raise Damaged("the header is incomplete")
        self.items = {item.number: item for item in _items(boxes[b"iinf"])}
        self._read_locations(boxes[b"iloc"], boxes[b"idat"].position if b"idat" in boxes else 0)
        self.property_box = boxes[b"iprp"]
        self._read_properties(self.property_box)
        self._metadata_links: list[int] = []
        if b"iref" in boxes:
            self._read_references(boxes[b"iref"])
        pitm = boxes[b"pitm"]
        size = 4 if pitm.version_and_flags()[0] else 2
        self._primary_at = slice(pitm.position, pitm.position + size)
        self.primary = self.item(pitm.number(size))

    def item(self, number: int) -> Item:
        if number not in self.items:
            raise Damaged("the header names an item that is not there")
        return self.items[number]

    def content(self, item: Item) -> bytes:
        """The item's bytes; none if it claims more than the whole file."""
        if sum(extent.stop - extent.start for extent in item.extents) > len(self.data):
            return b""
        return b"".join(self.data[extent] for extent in item.extents)

    def tiles(self, item: Item) -> list[Item]:
        """The coded pictures that the item is made of: those of a grid, or only itself."""
        return [self.item(number) for number in item.references.get(b"dimg", [])] or [item]

    def referring(self, reference: bytes, target: Item) -> list[Item]:
        """The items that have a reference of this kind to the target."""
        items = self.items.values()
        return [item for item in items if target.number in item.references.get(reference, [])]

    def with_primary(self, item: Item, full_range: Iterable[Item] = ()) -> bytes:
        """The file with `item` as its visible, primary picture: the one that a decoder decodes.

        Metadata is detached, since damage in it stops libavif and can crash pi-heif.
        So is an animation, all of whose frames imagecodecs would write into the room for one.
        The items in `full_range` are tagged as such.
        """
        data, place = bytearray(self.data[:]), self._primary_at
        data[place] = item.number.to_bytes(place.stop - place.start)
        data[item.flags_at] = 0
        for each in full_range:
            if each.range_flag_at is not None:
                data[each.range_flag_at] |= 0x80
        for position in self._metadata_links:
            data[position - 4 : position] = b"free"
        if self._movie is not None:
            brands = int.from_bytes(data[:4])
            for moving, still in _STILL_BRANDS.items():
                data[:brands] = data[:brands].replace(moving, still)
            kind = data.rindex(b"moov", 0, self._movie.position)
            data[kind : kind + 4] = b"free"
        return bytes(data)

    def _read_locations(self, iloc: Box, idat_at: int) -> None:
        version, _ = iloc.version_and_flags()
        offset_size, length_size = divmod(iloc.number(1), 16)
        base_size, index_size = divmod(iloc.number(1), 16)
        id_size = 4 if version == 2 else 2
        for _ in range(iloc.number(id_size)):
            item = self.items.get(iloc.number(id_size))
            in_idat = version > 0 and iloc.number(2) & 15 == 1
            iloc.take(2)
            base = iloc.number(base_size) + (idat_at if in_idat else 0)
            extents = iloc.number(2)
            for _ in range(extents if length_size else 0):
                iloc.take(index_size if version else 0)
                start, length = base + iloc.number(offset_size), iloc.number(length_size)
                if item is not None:
                    item.extents.append(slice(start, start + length))

    def _read_properties(self, iprp: Box) -> None:
        ipco = iprp.find(b"ipco")
        properties = [(box, box.rest()) for box in ipco.children()] if ipco else []
        for ipma in (box for box in iprp.children() if box.kind == b"ipma"):
            version, flags = ipma.version_and_flags()
            size, mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
            for _ in range(ipma.number(4)):
                item = self.items.get(ipma.number(4 if version else 2))
                for _ in range(ipma.number(1)):
                    index = ipma.number(size) & mask
                    if item is not None and 0 < index <= len(properties):
                        box, body = properties[index - 1]
                        item.properties.append((box.kind, body))
                        if box.kind == b"colr" and body.startswith(b"nclx") and len(body) > 10:
                            item.range_flag_at = box.position + 10

    def _read_references(self, iref: Box) -> None:
        size = 4 if iref.version_and_flags()[0] else 2
        for box in iref.children():
            if box.kind == b"cdsc":
                self._metadata_links.append(box.position)
            item = self.items.get(box.number(size))
            targets = [box.number(size) for _ in range(box.number(2))]
            if item is not None:
                item.references[box.kind] = targets


def _items(iinf: Box) -> list[Item]:
    iinf.take(4 if iinf.version_and_flags()[0] else 2)
    items = []
    for entry in iinf.children():
        version, _ = entry.version_and_flags()
        flags_at = entry.position - 1
        number = entry.number(4 if version > 2 else 2)
        entry.take(2)
        items.append(Item(number, entry.take(4), flags_at))
    return items


class ItemTable:
    """Builds a HEIF or AVIF file around pictures that are already coded. Items count from 1."""

    def __init__(self, brand: bytes = b"avif") -> None:
        self._brand = brand
        self._data: list[bytes] = []
        self._properties: dict[bytes, int] = {}
        self._entries = self._associations = self._references = b""
        self._described = 0

    def add(self, kind: bytes, data: bytes, properties: Sequence[tuple[bytes, bytes]] = ()) -> int:
        self._data.append(data)
        number, is_hidden = len(self._data), kind == b"av01"
        names = b"\0application/rdf+xml\0" if kind == b"mime" else b"\0"
        self._entries += packed_box(
            b"infe", struct.pack(">B2xBH2x", 2, is_hidden, number), kind, names
        )
        if properties:
            self._described += 1
            self._associations += struct.pack(">HB", number, len(properties))
        for name, body in properties:
            index = self._properties.setdefault(packed_box(name, body), len(self._properties) + 1)
            # The high bit marks a property that a reader must understand.
            self._associations += bytes([index | 0x80 * (name == b"av1C")])
        return number

    def refer(self, kind: bytes, source: int, targets: list[int]) -> None:
        numbers = struct.pack(f">{2 + len(targets)}H", source, len(targets), *targets)
        self._references += packed_box(kind, numbers)

    def write(self, file: BinaryIO, primary: int) -> None:
        header = self._header(primary, len(self._header(primary, 0)) + 8)
        length = 8 + sum(map(len, self._data))
        file.writelines([header, struct.pack(">I4s", length, b"mdat"), *self._data])

    def _header(self, primary: int, position: int) -> bytes:
        count, version = len(self._data).to_bytes(2), bytes(4)
        places = b""
        for number, data in enumerate(self._data, 1):
            places += struct.pack(">H2xH2I", number, 1, position, len(data))
            position += len(data)
        associations = packed_box(b"ipma", version, self._described.to_bytes(4), self._associations)
        return packed_box(b"ftyp", self._brand, version, self._brand, b"mif1miaf") + packed_box(
            b"meta",
            version,
            packed_box(b"hdlr", bytes(8), b"pict", bytes(13)),
            packed_box(b"pitm", version, primary.to_bytes(2)),
            packed_box(b"iloc", version, b"\x44\0", count, places),  # 4-byte offsets and lengths
            packed_box(b"iinf", version, count, self._entries),
            packed_box(b"iref", version, self._references),
            packed_box(b"iprp", packed_box(b"ipco", *self._properties), associations),
        )


def packed_box(kind: bytes, *parts: bytes) -> bytes:
    """The bytes of a box of this kind that holds the parts."""
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)
