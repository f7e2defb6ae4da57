"""Moved to `io.containers.boxes`."""

from tonewright.io.containers.boxes import Box

__all__ = ["Box"]
