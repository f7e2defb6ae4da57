"""What the camera recorded about one frame."""

from tonewright.brackets.grouping import Shot

__all__ = ["Shot"]
