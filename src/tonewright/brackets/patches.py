"""Grow, close and connect the patches of a mask."""

import cv2
import numpy as np

from tonewright.arrays import Pixels

# Gaps in a moving thing, where it happens to match the background, as a share of the long side.
_WIDEST_GAP = 1 / 80


def adjoining(mask: Pixels, seeds: Pixels) -> Pixels:
    """The patches of `mask` that touch `seeds`."""
    count, patches = cv2.connectedComponents(mask.view(np.uint8))
    touched = np.bincount(patches[mask & grown(seeds, 1)], minlength=count) > 0
    return touched.take(np.asarray(patches, np.int32))


def _disc(radius: int) -> Pixels:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def grown(mask: Pixels, radius: int) -> Pixels:
    return cv2.dilate(mask.view(np.uint8), _disc(radius)).view(bool)


def closed(mask: Pixels) -> Pixels:
    disc = _disc(round(max(mask.shape) * _WIDEST_GAP / 2))
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc).view(bool)
