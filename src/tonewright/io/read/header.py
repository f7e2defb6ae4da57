"""Moved to `reader`."""

from tonewright.io.read.reader import read, read_exif

__all__ = ["read", "read_exif"]
