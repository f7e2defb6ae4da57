"""HEIF and AVIF, with or without a gain map."""

import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from tonewright.arrays import Pixels
from tonewright.io.colorspace.encoding import CICP_HDR_TRANSFERS, SRGB, Encoding, from_cicp
from tonewright.io.containers.boxes import Box, Container, Item
from tonewright.io.containers.codestreams import Cicp, av1_colour, hevc_colour
from tonewright.io.gainmaps import recipes
from tonewright.io.gainmaps.gain import GainMap, Recipe
from tonewright.io.metadata import exif
from tonewright.io.read.heif_pixels import TURNS, decode, turned
from tonewright.io.read.stored import Request, Stored, split_alpha
from tonewright.io.refusals import Damaged, Unsupported, UnusableGainMap, decoding

_UNSPECIFIED = (2, 2)


def read(path: Path, request: Request) -> Stored:
    data = path.read_bytes()
    with decoding():
        if (mini := Box.whole(data).find(b"mini")) is not None:
            return _minimised(data, mini, request)
        container = Container(data)
        base = container.primary
        if base.kind == b"tmap":
            base = container.item(base.references[b"dimg"][0])
        pixels, bits, premultiplied = decode(container, base)
        colour, alpha = split_alpha(pixels)
        encoding = request.encoding or _encoding(container, base, colour, request) or SRGB
    block = _exif(container, base)
    # The container's own rotation is the one that counts; EXIF's only repeats it.
    return Stored(
        colour,
        alpha,
        encoding,
        premultiplied=premultiplied,
        bits=bits,
        gain_map=request.gain_map(lambda: _gain_map(container, base, colour, request), colour),
        exif=block,
        xmp=_xmp(container, base),
    )


def _minimised(data: bytes, mini: Box, request: Request) -> Stored:
    """A file with a `mini` box in place of its items, which libheif reads and libavif does not."""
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


def _encoding(
    container: Container, item: Item, colour: Pixels, request: Request
) -> Encoding | None:
    # A grid may leave its colour tags to its tiles.
    tiles = item.references.get(b"dimg", [])[:1] if item.kind == b"grid" else []
    items = [item, *map(container.item, tiles)]
    for each in items:
        nclx = each.find(b"colr", b"nclx")
        codes = struct.unpack_from(">HH", nclx) if nclx else None
        profile = each.find(b"colr", b"prof") or each.find(b"colr", b"rICC")
        if encoding := _of_tags(codes, profile, colour, request):
            return encoding
    return _of_tags(_stream_codes(container, items[-1]), None, colour, request)


def _of_tags(
    codes: Cicp | None, profile: bytes | None, colour: Pixels, request: Request
) -> Encoding | None:
    if codes and codes[1] in CICP_HDR_TRANSFERS:
        return from_cicp(*codes)
    stated = request.encoding_of(profile or b"", colour)
    return stated or (from_cicp(*codes) if codes and codes != _UNSPECIFIED else None)


def _stream_codes(container: Container, item: Item) -> Cicp | None:
    # The decoder has accepted the stream, so a header that is not understood here is no damage.
    with suppress(Damaged):
        if item.kind == b"av01":
            return av1_colour(container.content(item))
        if configuration := item.find(b"hvcC"):
            return hevc_colour(configuration)
    return None


def _exif(container: Container, item: Item) -> bytes | None:
    for each in container.referring(b"cdsc", item):
        if each.kind == b"Exif":
            content = container.content(each)
            return content[4 + int.from_bytes(content[:4]) :].removeprefix(exif.PREFIX)
    return None


def _xmp(container: Container, item: Item) -> bytes | None:
    texts = (each for each in container.referring(b"cdsc", item) if each.kind == b"mime")
    return next((text for text in map(container.content, texts) if b"rdf:RDF" in text), None)


def _gain_map(container: Container, base: Item, colour: Pixels, request: Request) -> GainMap | None:
    for item in container.referring(b"auxl", base):
        if recipes.APPLE_URN.encode() in (item.find(b"auxC") or b""):
            recipe = recipes.from_apple(_xmp(container, item), _exif(container, base))
            return _decode(container, base, item, recipe)
    for tone_map in (item for item in container.items.values() if item.kind == b"tmap"):
        source, gain = tone_map.references[b"dimg"]
        if source != base.number:
            continue
        content = container.content(tone_map)
        if len(content) < sum(extent.stop - extent.start for extent in tone_map.extents):
            raise Damaged("the file ends early")
        if content[0] != 0:
            raise UnusableGainMap(f"its tone map item is of version {content[0]}")
        recipe = recipes.from_iso(content[1:])
        gamut = None if recipe.in_base_gamut else _encoding(container, tone_map, colour, request)
        return _decode(container, base, container.item(gain), recipe, gamut)
    return None


def _decode(
    container: Container, base: Item, item: Item, recipe: Recipe, gamut: Encoding | None = None
) -> GainMap:
    with decoding():
        pixels, bits, _ = decode(container, item)
    if not any(kind in TURNS for kind, _ in item.properties):
        pixels = turned(pixels, base)
    return GainMap.of(split_alpha(pixels)[0], bits, recipe, gamut)
