"""Undo the camera's movement between frames, and find what each frame did not see."""

from collections.abc import Sequence

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.brackets.frame import LEVELS, Frame, View
from tonewright.brackets.likeness import agreement, detail, equalised

# A warp is a 3x3 matrix from a pixel of the reference frame to the same spot in another frame.
STILL = np.eye(3)

_SMALLEST_SIDE = 64
_FEWEST_POINTS = 12
_TRACKING_WINDOW = (21, 21)
# In preview pixels.
_MATCH_TOLERANCE, _TRACK_TOLERANCE, _STILL_TOLERANCE = 3.0, 0.7, 0.12
_LEAST_AGREEMENT = 0.2
# With this share of the corners at rest, the camera was.
_RESTING_SHARE = 0.7

# Padding from an earlier alignment: its greatest width and least length, as shares of a side.
_WIDEST_PADDING, _SHORTEST_PADDING = 0.06, 0.1
# Resizing and JPEG smear it over this many more lines.
_SMEAR = 2
# Levels. A marker is a red, green or blue with one channel this far above the other two.
_MARKER = 0.2
_BLACK, _NOT_BLACK = 0.008, 0.06
_MOST = 0.8  # of the padding's columns
_STRIDE, _FEWEST_COLUMNS = 4, 4


def view_of(frame: Frame, warp: Floats) -> View:
    """The frame's preview as seen from the reference frame's position."""
    opaque = _without_padding(frame) * np.uint8(255)
    if np.allclose(warp, STILL):
        return View(frame.preview, opaque > 0, opaque == 0)
    scale = _preview_to_frame(frame)
    small = np.linalg.inv(scale) @ warp @ scale
    covered = _resample(opaque, small, cv2.BORDER_CONSTANT) > 250
    return View(_resample(frame.preview, small), covered, _resample(opaque, small) <= 250)


def find_warps(frames: Sequence[Frame], reference: int, white: float) -> list[Floats]:
    """A warp for each frame. They are in order of exposure, since neighbours look most alike."""
    scale = _preview_to_frame(frames[reference])
    warps = [STILL] * len(frames)
    for index in (*range(reference - 1, -1, -1), *range(reference + 1, len(frames))):
        nearer = index + 1 if index < reference else index - 1
        step = _motion(*equalised(frames[nearer].preview, frames[index].preview, white))
        warps[index] = scale @ step @ np.linalg.inv(scale) @ warps[nearer]
    return warps


def warped_rows(codes: Pixels, warp: Floats, rows: slice, lowest: int) -> Pixels:
    """Some rows of a full-size frame, as seen from the reference frame's position."""
    if np.allclose(warp, STILL):
        return codes[rows]
    from_strip = warp @ np.array([[1, 0, 0], [0, 1, rows.start], [0, 0, 1]])
    warped = cv2.warpPerspective(
        codes,
        from_strip,
        (codes.shape[1], rows.stop - rows.start),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    # Interpolation overshoots at edges, and must not invent negative light.
    return np.maximum(warped, lowest, out=warped)


def _preview_to_frame(frame: Frame) -> Floats:
    down, across = np.divide(frame.codes.shape[:2], frame.preview.shape[:2])
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _resample(image: Pixels, warp: Floats, border: int = cv2.BORDER_REPLICATE) -> Pixels:
    size = image.shape[1], image.shape[0]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, warp, size, flags=flags, borderMode=border)


def _motion(fixed: Pixels, moved: Pixels) -> Floats:
    """Match features for a rough warp, then track corners to a fraction of a pixel."""
    if min(fixed.shape) < _SMALLEST_SIDE:
        return STILL
    spacing = max(fixed.shape) / 80
    corners = cv2.goodFeaturesToTrack(fixed, 2000, 0.005, spacing, blockSize=7)
    if corners is None:
        return STILL
    corners = corners.reshape(-1, 2)
    texture = _texture(fixed)
    # Features can lock on to a moving subject, so first test for a camera at rest.
    resting, found = _track(texture, moved, corners, STILL)
    at_rest = np.linalg.norm(found - resting, axis=1) < _STILL_TOLERANCE
    if at_rest.sum() > _RESTING_SHARE * len(corners):
        return STILL
    warp = _rough_motion(fixed, moved)
    for _ in range(2):
        starts, ends = _track(texture, moved, corners, warp)
        if (fitted := _fit(starts, ends, fixed.size)) is None:
            return STILL
        warp = fitted
    explained = _misses(warp, starts, ends) < _STILL_TOLERANCE
    # Under a slight turn, only the points near its centre seem to rest.
    surrounded = _area(resting[at_rest]) >= 0.7 * _area(starts[explained])
    if surrounded and at_rest.sum() >= 0.5 * explained.sum() > 0:
        return STILL
    # In a featureless scene, a few specks of noise can agree by chance.
    wanted = detail(fixed)
    before, after = (agreement(wanted, detail(each)) for each in (moved, _resample(moved, warp)))
    return warp if after > max(before, _LEAST_AGREEMENT) else STILL


def _rough_motion(fixed: Pixels, moved: Pixels) -> Floats:
    orb = cv2.ORB.create(2000, nlevels=3, fastThreshold=7)
    (starts, first), (ends, second) = (orb.detectAndCompute(each, None) for each in (fixed, moved))
    if min(len(starts), len(ends)) < _FEWEST_POINTS:
        return STILL
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first, second)
    pairs = np.array([(starts[m.queryIdx].pt, ends[m.trainIdx].pt) for m in matches], np.float32)
    similarity = _similarity(pairs[:, 0].copy(), pairs[:, 1].copy(), _MATCH_TOLERANCE)
    return STILL if similarity is None else similarity


def _track(here: Pixels, moved: Pixels, corners: Floats, guess: Floats) -> tuple[Floats, Floats]:
    """The corners that can be followed there and back (Lucas-Kanade), and where they went."""

    def follow(source: Pixels, target: Pixels, points: Floats) -> tuple[Floats, Pixels]:
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            source, target, points, points.copy(), winSize=_TRACKING_WINDOW, maxLevel=2
        )
        return ends, found.ravel() == 1

    there = _texture(_resample(moved, guess))
    ends, went = follow(here, there, corners)
    back, returned = follow(there, here, ends)
    ends = _project(guess, ends)
    inside = ((ends >= 0) & (ends < moved.shape[::-1])).all(axis=1)
    kept = went & returned & inside & (np.linalg.norm(back - corners, axis=1) < 0.3)
    return corners[kept], ends[kept]


def _texture(grey: Pixels) -> Pixels:
    """Local contrast alone, since tracking reads any change in brightness as movement."""
    fine = detail(grey)
    spread = np.sqrt(cv2.GaussianBlur(fine * fine, (25, 25), 5) + 4)
    return (128 + 45 * fine / spread).clip(0, 255).round().astype(np.uint8)


def _fit(starts: Floats, ends: Floats, image_area: int) -> Floats | None:
    """A homography where the points are spread widely enough to fix one, else a similarity."""
    similarity = _similarity(starts, ends, 2 * _TRACK_TOLERANCE)
    if similarity is None:
        return None
    homography, _ = cv2.findHomography(starts, ends, cv2.RANSAC, _TRACK_TOLERANCE)
    agreeing = np.zeros(len(starts), bool)
    if homography is not None:
        agreeing = _misses(homography, starts, ends) < _TRACK_TOLERANCE
    general = agreeing.sum() >= 3 * _FEWEST_POINTS and _area(starts[agreeing]) > 0.25 * image_area
    warp = homography if general else similarity
    # Slow movers, such as leaves and ripples, pass the tolerance but would still pull the fit.
    for _ in range(2):
        misses = _misses(warp, starts, ends)
        close = misses <= 2 * np.median(misses[misses < 2 * _TRACK_TOLERANCE])
        if general:
            refined, _ = cv2.findHomography(starts[close], ends[close])
        else:
            refined = _similarity(starts[close], ends[close], _TRACK_TOLERANCE)
        warp = warp if refined is None else refined
    return warp


def _similarity(starts: Floats, ends: Floats, tolerance: float) -> Floats | None:
    """Shift, turn and scale, or None unless enough points agree on a plausible one."""
    if len(starts) < _FEWEST_POINTS:
        return None
    matrix, agreeing = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=tolerance)
    if matrix is None or agreeing.sum() < _FEWEST_POINTS:
        return None
    return np.vstack([matrix, [0, 0, 1]]) if 0.8 < np.hypot(*matrix[0, :2]) < 1.25 else None


def _project(warp: Floats, points: Floats) -> Floats:
    return cv2.perspectiveTransform(points[None], warp)[0]


def _misses(warp: Floats, starts: Floats, ends: Floats) -> Floats:
    return np.linalg.norm(_project(warp, starts) - ends, axis=1)


def _area(points: Floats) -> float:
    return cv2.contourArea(cv2.convexHull(points)) if len(points) > 2 else 0.0


def _without_padding(frame: Frame) -> Pixels:
    """`frame.opaque`, less the borders that an earlier alignment filled with black or a marker.

    A shift leaves a band along a side, and a turn leaves a wedge that starts in a corner.
    """
    opaque = frame.opaque.copy()
    for turns in range(4):
        turned = np.rot90(frame.preview, turns)
        band = np.rot90(opaque, turns)[: int(_WIDEST_PADDING * len(turned)) + 1]
        depths = _padding_depths(LEVELS[turned[: len(band), ::_STRIDE]])
        lines = np.maximum(_straight_border(depths), _straight_border(depths[::-1])[::-1])
        band[np.arange(len(band))[:, None] < lines.repeat(_STRIDE)[: band.shape[1]]] = 0
    return opaque


def _padding_depths(edge: Floats) -> Pixels:
    """How many rows of each column look like padding, at the top of `edge`'s RGB levels."""
    _, middle, highest = np.moveaxis(np.sort(edge, axis=2), 2, 0)
    is_marker = (highest - middle > _MARKER) & (edge.argmax(axis=2) == edge[0].argmax(axis=1))
    is_black = highest[0] < _BLACK
    depths = np.where(is_black, highest < _BLACK, is_marker).argmin(axis=0)
    # Unlike a blue sky, a marker is pure wherever it is more than a smear.
    is_pure = is_black | (middle[0] < _MARKER * highest[0]) | (depths <= _SMEAR)
    # Shadows and vivid walls do not end abruptly.
    beyond = edge[np.minimum(depths + _SMEAR, len(edge) - 1), np.arange(len(depths))]
    ends = np.abs(beyond - edge[0]).max(axis=1) > np.where(is_black, _NOT_BLACK, _MARKER)
    return depths * (is_pure & ends & (depths + _SMEAR < len(edge)))


def _straight_border(depths: Pixels) -> Floats:
    """The rows to leave out in each column, for a straight border that starts in the first."""
    columns, found = np.arange(len(depths)), depths > 0
    ends = np.flatnonzero(found & (found.cumsum() > _MOST * (columns + 1)))
    length = ends[-1] + 1 if ends.size else 0
    if length < max(_SHORTEST_PADDING * len(depths), _FEWEST_COLUMNS):
        return np.zeros(len(depths))
    found &= columns < length
    line = np.polyval(np.polyfit(columns[found], depths[found], 1), columns)
    is_straight = np.mean(np.abs(line - depths)[found] <= 1) > _MOST
    # A wedge runs on, too thin to be found, but still tinting the first row.
    return (line + _SMEAR).round() * (is_straight & (columns < 2 * length))
