"""Guess the highlights that one frame clipped and a moving thing hides in the others."""

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.patches import adjoining, grown

# A spot with this share of known neighbours is filled from them alone.
_ENOUGH_WEIGHT = 0.15


def fill_in(radiance: Floats, burnt: Pixels, hidden: Pixels, margin: int) -> Floats:
    """Carry each burnt-out highlight's light smoothly into its hidden parts."""
    # A highlight's rim is darker than the rest, and a thin streak is more likely a sunlit thing.
    inner = ~grown(~burnt, 1)
    known = inner & ~hidden
    wanted = hidden & adjoining(grown(inner, 1), known)
    if not wanted.any():
        return np.zeros((1, 1, 4), np.float32)
    logs = np.zeros((*known.shape, 4), np.float32)
    logs[known, :3], logs[known, 3] = np.log(np.maximum(radiance[known], 1e-9)), 1
    fill = np.zeros_like(logs)
    wanted = grown(wanted, margin)
    spread = _spread(logs)[wanted]
    fill[wanted, :3], fill[wanted, 3] = np.exp(spread[:, :3] / spread[:, 3:]), 1
    return fill


def _spread(weighted: Floats) -> Floats:
    """Fill gaps from ever coarser copies (push-pull). The last plane holds the weights."""
    height, width = weighted.shape[:2]
    if max(height, width) == 1:
        return weighted / weighted[..., 3:]
    boosted = weighted / np.maximum(weighted[..., 3:], _ENOUGH_WEIGHT)
    coarse = cv2.pyrUp(_spread(cv2.pyrDown(boosted)))[:height, :width]
    return boosted + (1 - boosted[..., 3:]) * coarse
