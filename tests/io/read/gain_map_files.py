"""Writers of gain-map containers."""

import struct

import numpy as np
from input_files import exif_block, pillow, xmp_packet

from tonewright.io.containers.boxes import Container

ADOBE = "http://ns.adobe.com/hdr-gain-map/1.0/"
APPLE = "http://ns.apple.com/HDRGainMap/1.0/"
APPLE_URN = b"urn:com:apple:photo:2020:aux:hdrgainmap"
ISO_URN = b"urn:iso:std:iso:ts:21496:-1\0"


def with_segment(jpeg, body):
    return jpeg[:2] + b"\xff\xe2" + struct.pack(">H", len(body) + 2) + body + jpeg[2:]


def joined(base, gain, kind=0):
    """Two JPEGs under a multi-picture index."""
    size = len(base) + 4 + 4 + 82
    index = b"MM\0*" + struct.pack(">IH", 8, 3) + struct.pack(">HHI4s", 0xB000, 7, 4, b"0100")
    index += struct.pack(">HHIIHHIII", 0xB001, 4, 1, 2, 0xB002, 7, 32, 50, 0)
    index += struct.pack(">III4xIII4x", 0x030000, size, 0, kind, len(gain), size - 10)
    return with_segment(base, b"MPF\0" + index) + gain


def adobe_jpeg(base, gain, elements="", base_options=None, **values):
    marked = pillow(base, xmp=xmp_packet("hdrgm", ADOBE, Version="1.0"), **base_options or {})
    packet = xmp_packet("hdrgm", ADOBE, elements, Version="1.0", **values)
    return joined(marked, pillow(gain, xmp=packet))


def iso_block(stops, offset=0.0, gamma=1.0, headrooms=(0, 3), flags=0x40):
    values = np.array([*headrooms, 0, stops, gamma, offset, offset]) * 1024
    return struct.pack(">HHB", 0, 0, flags) + b"".join(
        struct.pack(">iI", round(value), 1024) for value in values
    )


def iso_jpeg(base, gain, block, **gain_options):
    first = with_segment(pillow(base), ISO_URN + bytes(4))
    return joined(first, with_segment(pillow(gain, **gain_options), ISO_URN + block))


def apple_exif(maker33, maker48):
    note = b"Apple iOS\0\0\x01MM" + struct.pack(">H", 2)
    note += struct.pack(">HHIIHHIII", 33, 10, 1, 44, 48, 10, 1, 52, 0)
    note += struct.pack(">4i", round(maker33 * 1000), 1000, round(maker48 * 1000), 1000)
    return exif_block({0x010F: "Apple"}, {0x927C: note})


def apple_jpeg(base, gain, exif=b"", **values):
    packet = xmp_packet("HDRGainMap", APPLE, HDRGainMapVersion=65536, **values)
    return joined(pillow(base, exif=exif), pillow(gain, xmp=packet))


def box(kind, *contents):
    return struct.pack(">I", 8 + sum(map(len, contents))) + kind + b"".join(contents)


def picture_item(file, *more_properties):
    """The coded picture of a plain HEIF or AVIF file, as (type, content, properties)."""
    container = Container(file)
    item = container.primary
    return item.kind, container.content(item), [*item.properties, *more_properties]


def heif_file(items, references=(), hidden=()):
    """Items count from 1, and the first is primary. A reference is (type, from, *to)."""
    brand = b"avif" if items[0][0] == b"av01" else b"heic"
    entries, properties, links, places, offset = [], [], [], [], 0
    for number, (kind, content, own) in enumerate(items, start=1):
        header = struct.pack(">BxxBHH4sx", 2, number in hidden, number, 0, kind)
        entries.append(box(b"infe", header, b"application/rdf+xml\0" * (kind == b"mime")))
        links.append(struct.pack(">HB", number, len(own)))
        for name, body in own:
            properties.append(box(name, body))
            essential = name in (b"av1C", b"hvcC", b"irot", b"imir", b"clap")
            links.append(bytes([len(properties) | essential << 7]))
        places.append(struct.pack(">HHHHII", number, 1, 0, 1, offset, len(content)))
        offset += len(content)
    pointers = [
        box(kind, struct.pack(f">HH{len(to)}H", source, len(to), *to))
        for kind, source, *to in references
    ]
    count = len(items).to_bytes(2)
    return box(b"ftyp", brand, bytes(4), brand, b"mif1miaf") + box(
        b"meta",
        bytes(4),
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", bytes(4), b"\0\1"),
        box(b"iloc", b"\1\0\0\0\x44\0", count, *places),
        box(b"iinf", bytes(4), count, *entries),
        box(b"iref", bytes(4), *pointers),
        box(b"iprp", box(b"ipco", *properties), box(b"ipma", bytes(6), count, *links)),
        box(b"idat", *(content for _, content, _ in items)),
    )


def iso_heif(base, gain, block, *base_properties):
    base_item = picture_item(base, *base_properties)
    size = [each for each in base_item[2] if each[0] == b"ispe"]
    items = [base_item, picture_item(gain), (b"tmap", b"\0" + block, size)]
    return heif_file(items, [(b"dimg", 3, 1, 2)], hidden=[2])


def apple_heic(base, gain, exif, *both_properties):
    role = (b"auxC", bytes(4) + APPLE_URN + b"\0")
    items = [picture_item(base, *both_properties), picture_item(gain, role, *both_properties)]
    items.append((b"Exif", (6).to_bytes(4) + exif, []))
    return heif_file(items, [(b"auxl", 2, 1), (b"cdsc", 3, 1)], hidden=[2, 3])
