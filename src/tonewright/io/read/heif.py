"""HEIF and AVIF, with or without a gain map."""

import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from tonewright.arrays import Array
from tonewright.io import gainmap
from tonewright.io.colorspace import SRGB, Encoding
from tonewright.io.colorspace.names import CICP_HDR_TRANSFERS, from_cicp
from tonewright.io.containers import FileBytes
from tonewright.io.containers.boxes import Box, Container, Item
from tonewright.io.containers.codestreams import Cicp, HevcHeader, av1_header, hevc_header
from tonewright.io.gainmap import GainFormula, GainMap
from tonewright.io.metadata import exif
from tonewright.io.read import Request, Stored, split_alpha
from tonewright.io.refusals import Damaged, Unsupported, UnusableGainMap, check_size, decoding

_UNSPECIFIED = (2, 2)
_TURNS = (b"irot", b"imir")
# libavif reports a file beyond its limits as one that it cannot parse.
_LONGEST_AVIF_SIDE, _MOST_AVIF_PIXELS = 32_768, 16_384**2


def read(path: Path, request: Request) -> Stored:
    return decode(path.read_bytes(), request)


def decode(data: bytes, request: Request) -> Stored:
    """What `read` gives, for a file that is in memory."""
    if (mini := Box.whole(data).find(b"mini")) is not None:
        return _read_minimised(data, mini, request)
    container = Container(data)
    base = _base(container)
    pixels, bits, premultiplied = _decode(container, base)
    colour, alpha = split_alpha(pixels)
    # The container's own rotation is the one that counts; EXIF's only repeats it.
    return Stored(
        colour,
        alpha,
        request.encoding or _encoding(container, base, colour, request) or SRGB,
        premultiplied=premultiplied,
        bits=bits,
        gain_map=request.gain_map(lambda: _gain_map(container, base, colour, request), colour),
        exif=_exif(container, base),
        xmp=_xmp(container, base),
    )


def read_exif(path: Path) -> bytes:
    """The EXIF block, without decoding the pixels."""
    with path.open("rb") as file:
        container = Container(FileBytes(file))
        return _exif(container, _base(container)) or b""


def _base(container: Container) -> Item:
    """The primary picture, or the one under it if that is a tone-mapped version."""
    primary = container.primary
    return container.item(primary.references[b"dimg"][0]) if primary.kind == b"tmap" else primary


def _read_minimised(data: bytes, mini: Box, request: Request) -> Stored:
    """Read a file with a `mini` box in place of its items, as libheif can and libavif cannot."""
    import pi_heif

    if b"avif" in data[: mini.position]:
        raise Unsupported("AVIF with a minimised header (a mini box)")
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    colour, alpha = split_alpha(np.array(file, copy=True))
    info = file.info
    nclx = info.get("nclx_profile")
    codes = nclx and (nclx["color_primaries"], nclx["transfer_characteristics"])
    return Stored(
        colour,
        alpha,
        request.encoding or _of_tags(codes, info.get("icc_profile"), colour, request) or SRGB,
        premultiplied=file.premultiplied_alpha,
        bits=info["bit_depth"],
        exif=(info.get("exif") or b"").removeprefix(exif.PREFIX),
        xmp=info.get("xmp"),
    )


def _encoding(container: Container, item: Item, colour: Array, request: Request) -> Encoding | None:
    # A grid may leave its colour tags to its tiles.
    tiles = item.references.get(b"dimg", [])[:1] if item.kind == b"grid" else []
    items = [item, *map(container.item, tiles)]
    for each in items:
        nclx = each.find(b"colr", b"nclx")
        codes = struct.unpack_from(">HH", nclx) if nclx else None
        profile = each.find(b"colr", b"prof") or each.find(b"colr", b"rICC")
        if encoding := _of_tags(codes, profile, colour, request):
            return encoding
    # The decoder has accepted the stream, so a header that is not understood here is no damage.
    with suppress(Damaged):
        coded = items[-1]
        is_av1 = coded.kind == b"av01"
        header = av1_header(container.content(coded)) if is_av1 else _hevc_header(coded)
        return _of_tags(header.colour, None, colour, request)
    return None


def _hevc_header(item: Item) -> HevcHeader:
    with suppress(Damaged):
        return hevc_header(item.find(b"hvcC") or b"")
    return HevcHeader()


def _of_tags(
    codes: Cicp | None, profile: bytes | None, colour: Array, request: Request
) -> Encoding | None:
    if codes and codes[1] in CICP_HDR_TRANSFERS:
        return from_cicp(*codes)
    stated = request.encoding_of(profile or b"", colour)
    return stated or (from_cicp(*codes) if codes and codes != _UNSPECIFIED else None)


def _exif(container: Container, item: Item) -> bytes | None:
    for each in container.referring(b"cdsc", item):
        if each.kind == b"Exif":
            content = container.content(each)
            return content[4 + int.from_bytes(content[:4]) :].removeprefix(exif.PREFIX)
    return None


def _xmp(container: Container, item: Item) -> bytes | None:
    texts = (each for each in container.referring(b"cdsc", item) if each.kind == b"mime")
    return next((text for text in map(container.content, texts) if b"rdf:RDF" in text), None)


def _gain_map(container: Container, base: Item, colour: Array, request: Request) -> GainMap | None:
    """Apple's auxiliary picture, or else the gain map of ISO 21496-1's tone map item."""

    def decoded(item: Item, formula: GainFormula, gamut: Encoding | None = None) -> GainMap:
        with decoding():
            pixels, bits, _ = _decode(container, item)
        if not any(kind in _TURNS for kind, _ in item.properties):
            pixels = _turned(pixels, base)
        return GainMap.of(split_alpha(pixels)[0], bits, formula, gamut)

    for item in container.referring(b"auxl", base):
        if gainmap.APPLE_URN.encode() in (item.find(b"auxC") or b""):
            return decoded(item, gainmap.from_apple(_xmp(container, item), _exif(container, base)))
    for tone_map in (item for item in container.items.values() if item.kind == b"tmap"):
        source, gain = tone_map.references[b"dimg"]
        if source != base.number:
            continue
        content = container.content(tone_map)
        if len(content) < sum(extent.stop - extent.start for extent in tone_map.extents):
            raise Damaged("the file ends early")
        if content[0] != 0:
            raise UnusableGainMap(f"its tone map item is of version {content[0]}")
        formula = gainmap.from_iso(content[1:])
        gamut = None if formula.in_base_gamut else _encoding(container, tone_map, colour, request)
        return decoded(container.item(gain), formula, gamut)
    return None


def _decode(container: Container, item: Item) -> tuple[Array, int, bool]:
    """One picture, cropped and upright: its codes, their depth, and whether it is premultiplied."""
    coded = container.tiles(item)[0]
    check_size(*_stated_size(item))
    if coded.kind == b"av01":
        return *_av1(container, item, coded), False
    if coded.kind == b"hvc1":
        return _hevc(container, item)
    raise Unsupported(f"HEIF pictures coded as {coded.kind.decode('latin-1')!r}")


def _stated_size(item: Item) -> tuple[int, ...]:
    """The width and height that the container claims; one pixel if it claims none."""
    return struct.unpack_from(">II", size, 4) if (size := item.find(b"ispe")) else (1, 1)


def _turned(pixels: Array, item: Item) -> Array:
    """The pixels, rotated and mirrored as the item says."""
    for kind, body in item.properties:
        if kind == b"irot":
            pixels = np.rot90(pixels, body[0] & 3)
        elif kind == b"imir":
            pixels = np.flip(pixels, axis=body[0] & 1)
    return pixels


def _av1(container: Container, item: Item, coded: Item) -> tuple[Array, int]:
    """Decode an AV1 picture or grid through libavif, which leaves cropping and turning to us."""
    import imagecodecs

    if item.kind not in (b"av01", b"grid"):
        raise Unsupported(f"AVIF pictures derived by {item.kind.decode('latin-1')!r}")
    width, height = _stated_size(item)
    is_huge_grid = item.kind == b"grid" and width * height > _MOST_AVIF_PIXELS
    if max(width, height) > _LONGEST_AVIF_SIDE or is_huge_grid:
        raise Unsupported(f"AVIF as large as {width} x {height}")
    for picture in (item, *container.referring(b"auxl", item)):
        for tile in container.tiles(picture):
            if tile.kind == b"av01":
                _check_coded_size(container, tile)
    try:
        pixels = imagecodecs.avif_decode(container.with_primary(item))
    except imagecodecs.AvifError as error:
        if "avifImageYUVToRGB" in str(error) or "Not implemented" in str(error):
            raise Unsupported(f"a kind of AVIF that libavif cannot convert ({error})") from error
        raise
    flags = (coded.find(b"av1C") or bytes(3))[2]
    bits = 8 if pixels.itemsize == 1 else 12 if flags & 0x20 else 10
    if aperture := item.find(b"clap"):
        values = struct.unpack(">4IiIiI", aperture)
        width, height, right, down = (a / b for a, b in zip(values[::2], values[1::2], strict=True))
        top, left = (pixels.shape[0] - height) / 2 + down, (pixels.shape[1] - width) / 2 + right
        top, left = max(int(top), 0), max(int(left), 0)
        pixels = pixels[top : top + round(height), left : left + round(width)]
        check_size(pixels.shape[1], pixels.shape[0])
    return _turned(pixels, item), bits


def _check_coded_size(container: Container, item: Item) -> None:
    """Refuse a size that the AV1 stream does not hold: libavif would enlarge the picture to it."""
    width, height = _stated_size(item)
    coded = av1_header(container.content(item))
    check_size(coded.width, coded.height)
    if width > coded.width or height > coded.height:
        raise Damaged(
            f"the header claims {width} x {height} pixels, "
            f"and the stream holds {coded.width} x {coded.height}"
        )


def _hevc(container: Container, item: Item) -> tuple[Array, int, bool]:
    """Decode an HEVC picture or grid through libheif, which also crops and turns it."""
    import pi_heif

    is_auxiliary = b"auxl" in item.references
    shown = container.item(item.references[b"auxl"][0]) if is_auxiliary else item
    # Sony's cameras leave the container at its default of limited range, over a full-range stream.
    tiles = container.tiles(item)
    data = container.with_primary(
        shown, [item, *tiles] if _hevc_header(tiles[0]).is_full_range else []
    )
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    picture = file.get_aux_image(item.number) if is_auxiliary else file[file.primary_index]
    # The decoded bytes are freed with `picture`, even under a view of them.
    pixels = np.array(picture, copy=True)
    if is_auxiliary:
        return pixels, 8, False
    return pixels, file.info["bit_depth"], file.premultiplied_alpha
