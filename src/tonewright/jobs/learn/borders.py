"""Find the picture inside a plain border."""

from tonewright.tone.bars import inside_border

__all__ = ["inside_border"]
