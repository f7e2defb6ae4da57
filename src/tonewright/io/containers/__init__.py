"""Take image files apart without decoding a pixel. Readers and writers share these parsers."""

from typing import BinaryIO


class FileBytes:
    """An open file that can be sliced like its bytes, so that only the slices are read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, file.seek(0, 2)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(stop - start, 0))


Bytes = bytes | FileBytes
