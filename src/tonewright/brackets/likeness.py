"""Compare frames whatever their exposures: do they show one view, and which way up?"""

from collections.abc import Sequence

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.frame import LEVELS, Frame, View
from tonewright.brackets.grouping import Shot
from tonewright.errors import FileError

_QUANTILES = np.linspace(0, 1, 513)
_SIDE, _BLOCK = 384, 24  # pixels
# A block has texture once its detail varies this much, in levels of 255, in its weaker direction.
_LEAST_TEXTURE = 0.35
_FEWEST_BLOCKS = 8
# Frames show one view if this share of their textured blocks correlate by this much.
_MATCHING_SHARE, _MATCH = 0.15, 0.6
# Or if a few correlate as no two views do by chance.
_FEWEST_CLOSE_MATCHES, _CLOSE_MATCH = 3, 0.85
# Differences between blurred frames, as shares of their deviation; and levels that count as none.
_SAME_LAYOUT, _LIKE_LAYOUT, _FLAT = 0.12, 0.35, 8


def equalised(first: Pixels, second: Pixels, white: float) -> list[Pixels]:
    """Grey versions with one histogram, flat wherever either frame is black or clipped."""
    greys: list[Pixels] = [
        cv2.transform(codes, np.full((1, 3), 1 / 3)) for codes in (first, second)
    ]
    tones = [np.quantile(LEVELS.take(grey[::3, ::3]), _QUANTILES) / white for grey in greys]
    shared = (np.minimum(*tones) > 0.02) & (np.maximum(*tones) < 0.98)
    if shared.sum() < 2:
        return [np.zeros(grey.shape, np.uint8) for grey in greys]
    common = np.sqrt(tones[0][shared] * tones[1][shared]) * 255
    return [
        np.interp(LEVELS / white, tone[shared], common).round().astype(np.uint8).take(grey)
        for grey, tone in zip(greys, tones, strict=True)
    ]


def detail(grey: Pixels) -> Floats:
    """The image without its noise and its broad shading."""
    plane = grey.astype(np.float32)
    return cv2.GaussianBlur(plane, (0, 0), 0.8) - cv2.GaussianBlur(plane, (25, 25), 5)


def agreement(first: Floats, second: Floats) -> float:
    """The correlation of two images' detail."""
    return float(np.vdot(first, second) / max(cv2.norm(first) * cv2.norm(second), 1e-9))


def _shrunk(image: Pixels) -> Pixels:
    scale = min(_SIDE / max(image.shape[:2]), 1)
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def show_one_view(first: View, second: View, white: float) -> bool:
    """False if the frames differ nearly everywhere, and not only where something moved."""
    seen = _shrunk((first.covered & second.covered) * np.uint8(255)) == 255
    if not seen.any():
        return False
    greys = equalised(_shrunk(first.codes), _shrunk(second.codes), white)
    matches = _block_correlations(greys, seen)
    if (matches > _CLOSE_MATCH).sum() >= _FEWEST_CLOSE_MATCHES:
        return True
    is_textured = len(matches) >= _FEWEST_BLOCKS
    if is_textured and np.mean(matches > _MATCH) >= _MATCHING_SHARE:
        return True
    # Only the layout is left. Where texture differs, as on a sea, it has to be all but the same.
    side = 1 + max(seen.shape) // (12 if is_textured else 50)
    one, other = (cv2.blur(grey, (side, side))[seen].astype(np.float32) for grey in greys)
    misses, spread = np.abs(one - other), one.std()
    if is_textured:
        return bool(np.quantile(misses, 0.95) < max(_SAME_LAYOUT * spread, _FLAT))
    return bool(spread < _FLAT or np.median(misses) < _LIKE_LAYOUT * spread)


def _block_correlations(greys: list[Pixels], seen: Pixels) -> Floats:
    """For each block with texture in both. A lone edge is none: any two horizons look alike."""

    def mean(plane: Floats) -> Floats:
        return cv2.blur(plane, (_BLOCK, _BLOCK))[_BLOCK // 2 :: _BLOCK, _BLOCK // 2 :: _BLOCK]

    smooth = [cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.5) for grey in greys]
    textured, correlations = mean(seen.astype(np.float32)) > 0.99, []
    for order in ((1, 0), (0, 1)):
        slopes = [cv2.Sobel(each, -1, *order, scale=1 / 8) for each in smooth]
        one, other = (each - cv2.blur(each, (15, 15)) for each in slopes)
        powers = mean(one * one), mean(other * other)
        textured &= np.minimum(*powers) > _LEAST_TEXTURE**2
        correlations.append(mean(one * other) / np.sqrt(np.maximum(powers[0] * powers[1], 1e-9)))
    return np.minimum(*correlations)[textured]


def turned_one_way(frames: Sequence[Frame], reference: int | None) -> list[Frame]:
    """The frames, darkest first, each turned to lie like the `reference`, or else like most.

    A camera that points up or down may give each frame another EXIF orientation.
    """
    tags = (Shot.of(frame.details.metadata.get("exif", b"")).orientation for frame in frames)
    layouts = [(frame.codes.shape, tag) for frame, tag in zip(frames, tags, strict=True)]
    from_middle = sorted(range(len(frames)), key=lambda index: abs(index - len(frames) // 2))
    if reference is None:
        reference = max(from_middle, key=lambda index: layouts.count(layouts[index]))
    anchor = frames[reference]
    turned = {at: frame for at, frame in enumerate(frames) if layouts[at] == layouts[reference]}
    for index in (each for each in from_middle if each not in turned):
        frame, nearest = frames[index], turned[min(turned, key=lambda other: abs(other - index))]
        wanted, small, scores = _shrunk(nearest.preview), _shrunk(frame.preview), {}
        for count in range(4):
            if frame.codes.shape[:2][:: -1 if count % 2 else 1] == anchor.codes.shape[:2]:
                greys = equalised(wanted, np.ascontiguousarray(np.rot90(small, count)), 1)
                # So coarse that the frames need not be aligned.
                coarse = (cv2.resize(each, (32, 32), None, 0, 0, cv2.INTER_AREA) for each in greys)
                scores[count] = agreement(*map(detail, coarse))
        if not scores:
            size, expected = ("{1}x{0}".format(*each.codes.shape) for each in (frame, anchor))
            raise FileError(frame.name, f"is {size}, but {anchor.name} is {expected}")
        turned[index] = frame.turned(max(scores, key=scores.__getitem__))
    return [turned[index] for index in range(len(frames))]
