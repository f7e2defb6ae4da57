"""The parsers that readers and writers share, on bytes and on open files alike."""

import io

import pytest
from PIL import Image

from tonewright.io.containers import FileBytes, jpeg
from tonewright.io.containers.boxes import Container
from tonewright.io.containers.chunks import png_chunks, webp_chunks, webp_size

XMP = b"<x:xmpmeta>odd</x:xmpmeta>."
VIEWS = pytest.mark.parametrize("view", [bytes, lambda data: FileBytes(io.BytesIO(data))])


def encoded(kind):
    file = io.BytesIO()
    Image.linear_gradient("L").save(file, kind, xmp=XMP)
    return file.getvalue()


@VIEWS
@pytest.mark.parametrize(
    ("kind", "chunks_of", "header", "pixels"),
    [("PNG", png_chunks, 8, b"IDAT"), ("WEBP", webp_chunks, 12, b"VP8 ")],
)
def test_chunks_cover_the_file_after_its_header(view, kind, chunks_of, header, pixels):
    data = encoded(kind)
    chunks = list(chunks_of(view(data)))
    assert [header, *(each.end for each in chunks)] == [*(each.start for each in chunks), len(data)]
    assert pixels in [each.kind for each in chunks]


@pytest.mark.parametrize("options", [{}, {"lossless": True}, {"xmp": XMP}])
def test_every_kind_of_webp_tells_its_size(options):
    file = io.BytesIO()
    Image.new("RGB", (301, 17)).save(file, "WEBP", **options)
    assert webp_size(file.getvalue()) == (301, 17)


@VIEWS
def test_jpeg_segments_stop_at_the_scan(view):
    data = encoded("JPEG")
    segments = list(jpeg.header_segments(view(data)))
    assert jpeg.XMP + XMP in [each.payload for each in segments]
    assert segments[-1].end == data.index(b"\xff\xda")


@VIEWS
def test_heif_items_are_found(view):
    container = Container(view(encoded("AVIF")))
    (text,) = container.referring(b"cdsc", container.primary)
    assert (container.primary.kind, container.content(text)) == (b"av01", XMP)
