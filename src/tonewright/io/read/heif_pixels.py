"""Decode one picture of a HEIF or AVIF file, cropped and upright."""

import struct

import numpy as np

from tonewright.arrays import Pixels
from tonewright.io.containers.boxes import Container, Item
from tonewright.io.refusals import Unsupported, check_size

TURNS = (b"irot", b"imir")
# libavif reports a file beyond its limits as one that it cannot parse.
_LONGEST_AVIF_SIDE, _MOST_AVIF_PIXELS = 32_768, 16_384**2


def decode(container: Container, item: Item) -> tuple[Pixels, int, bool]:
    """The codes, their bit depth, and whether they are premultiplied by alpha."""
    coded = container.item(item.references[b"dimg"][0]) if b"dimg" in item.references else item
    is_av1, is_grid = coded.kind == b"av01", item.kind == b"grid"
    if size := item.find(b"ispe"):
        width, height = struct.unpack_from(">II", size, 4)
        check_size(width, height)
        if is_av1 and (
            max(width, height) > _LONGEST_AVIF_SIDE
            or (is_grid and width * height > _MOST_AVIF_PIXELS)
        ):
            raise Unsupported(f"AVIF as large as {width} x {height}")
    if is_av1:
        return *_av1(container, item, coded), False
    if coded.kind == b"hvc1":
        return _hevc(container, item)
    raise Unsupported(f"HEIF pictures coded as {coded.kind.decode('latin-1')!r}")


def turned(pixels: Pixels, item: Item) -> Pixels:
    """Rotated and mirrored as the item says."""
    for kind, body in item.properties:
        if kind == b"irot":
            pixels = np.rot90(pixels, body[0] & 3)
        elif kind == b"imir":
            pixels = np.flip(pixels, axis=body[0] & 1)
    return pixels


def _av1(container: Container, item: Item, coded: Item) -> tuple[Pixels, int]:
    import imagecodecs

    if item.kind not in (b"av01", b"grid"):
        raise Unsupported(f"AVIF pictures derived by {item.kind.decode('latin-1')!r}")
    try:
        pixels = imagecodecs.avif_decode(container.showing(item))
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
    return turned(pixels, item), bits


def _hevc(container: Container, item: Item) -> tuple[Pixels, int, bool]:
    import pi_heif

    is_auxiliary = b"auxl" in item.references
    data = container.showing(container.item(item.references[b"auxl"][0]) if is_auxiliary else item)
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    picture = file.get_aux_image(item.number) if is_auxiliary else file[file.primary_index]
    # The decoded bytes are freed with `picture`, even under a view of them.
    pixels = np.array(picture, copy=True)
    if is_auxiliary:
        return pixels, 8, False
    return pixels, file.info["bit_depth"], file.premultiplied_alpha
