"""WebP."""

from pathlib import Path

import imagecodecs

from tonewright.io.colorspace import SRGB
from tonewright.io.containers.chunks import webp_chunks, webp_length, webp_size
from tonewright.io.metadata import exif
from tonewright.io.read import Request, Stored, split_alpha
from tonewright.io.refusals import Damaged, check_size


def read(path: Path, request: Request) -> Stored:
    data = path.read_bytes()
    if webp_length(data) > len(data):
        raise Damaged("the file ends early")
    check_size(*webp_size(data))
    chunks = {chunk.kind: data[chunk.payload] for chunk in webp_chunks(data)}
    colour, alpha = split_alpha(imagecodecs.webp_decode(data, index=0))
    block = chunks.get(b"EXIF", b"").removeprefix(exif.PREFIX)
    return Stored(
        colour,
        alpha,
        request.encoding_of(chunks.get(b"ICCP", b""), colour) or SRGB,
        orientation=exif.orientation(block),
        exif=block,
        xmp=chunks.get(b"XMP "),
    )
