"""Portable float maps."""

import re
from pathlib import Path

import numpy as np

from tonewright.arrays import Array
from tonewright.io.colorspace import LINEAR
from tonewright.io.read import Request, Stored
from tonewright.io.read.bands import banded
from tonewright.io.refusals import Damaged, check_size

_GAP = rb"(?:\s|#[^\n]*\n)+"
_HEADER = re.compile(rb"P([Ff])%b(\d{1,18})%b(\d{1,18})%b([-+]?)[\d.][\d.eE+-]*" % ((_GAP,) * 3))
_LONGEST_HEADER = 4096


def read(path: Path, request: Request) -> Stored:
    file = request.files.enter_context(path.open("rb"))
    start = file.read(_LONGEST_HEADER)
    header = _HEADER.match(start)
    if header is None:
        raise Damaged("the header gives no size")
    width, height, channels = int(header[2]), int(header[3]), 3 if header[1] == b"F" else 1
    check_size(width, height)
    spare = path.stat().st_size - header.end() - 4 * width * height * channels
    if spare < 1:
        raise Damaged("the pixels end early")
    # One blank ends the header. Some writers put more, which only the file's length gives away.
    rest = start[header.end() :][:spare]
    blanks = spare if rest.isspace() else 2 if rest.startswith(b"\r\n") else 1
    dtype = "<f4" if header[4] == b"-" else ">f4"

    def decode(rows: slice) -> Array:
        # The bottom row comes first.
        file.seek(header.end() + blanks + 4 * (height - rows.stop) * width * channels)
        pixels = np.fromfile(file, dtype, (rows.stop - rows.start) * width * channels)
        return pixels.astype(np.float32, copy=False).reshape(-1, width, channels)[::-1]

    rows = banded((height, width, channels), np.dtype(np.float32), 1, decode)
    return Stored(rows, None, request.encoding or LINEAR)
