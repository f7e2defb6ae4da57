"""Bring frames into one position: turn them one way up, and undo the camera's movement."""

from collections.abc import Sequence

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.brackets.frame import LEVELS, Frame, View, without_padding
from tonewright.brackets.grouping import Shot
from tonewright.errors import FileError

# A warp is a 3x3 matrix from a pixel of the reference frame to the same spot in another frame.
STILL = np.eye(3)

_SMALLEST_SIDE = 64
_FEWEST_POINTS = 12
_TRACKING_WINDOW = (21, 21)
# In preview pixels.
_MATCH_TOLERANCE, _TRACK_TOLERANCE, _STILL_TOLERANCE = 3.0, 0.7, 0.12
# A warp is believed only if the frames' detail then correlates by this much.
_LEAST_AGREEMENT = 0.2
# With this share of the corners at rest, the camera was.
_RESTING_SHARE = 0.7

# For comparing frames whatever their exposures.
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


def view_of(frame: Frame, warp: Array) -> View:
    """The frame's preview as seen from the reference frame's position."""
    opaque = without_padding(frame) * np.uint8(255)
    if np.allclose(warp, STILL):
        return View(frame.preview, opaque > 0, opaque == 0)
    scale = _preview_to_frame(frame)
    small = np.linalg.inv(scale) @ warp @ scale
    covered = _resample(opaque, small, cv2.BORDER_CONSTANT) > 250
    return View(_resample(frame.preview, small), covered, _resample(opaque, small) <= 250)


def find_warps(frames: Sequence[Frame], reference: int, white: float) -> list[Array]:
    """A warp for each frame. They are in order of exposure, since neighbours look most alike."""
    scale = _preview_to_frame(frames[reference])
    warps = [STILL] * len(frames)
    for index in (*range(reference - 1, -1, -1), *range(reference + 1, len(frames))):
        nearer = index + 1 if index < reference else index - 1
        step = _motion(*equalised(frames[nearer].preview, frames[index].preview, white))
        warps[index] = scale @ step @ np.linalg.inv(scale) @ warps[nearer]
    return warps


def warped_rows(codes: Array, warp: Array, rows: slice, lowest: int) -> Array:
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


def _preview_to_frame(frame: Frame) -> Array:
    down, across = np.divide(frame.codes.shape[:2], frame.preview.shape[:2])
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _resample(image: Array, warp: Array, border: int = cv2.BORDER_REPLICATE) -> Array:
    size = image.shape[1], image.shape[0]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, warp, size, flags=flags, borderMode=border)


def _motion(fixed: Array, moved: Array) -> Array:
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


def _rough_motion(fixed: Array, moved: Array) -> Array:
    """Shift, turn and scale from matching ORB features, however far the camera moved."""
    orb = cv2.ORB.create(2000, nlevels=3, fastThreshold=7)
    (starts, first), (ends, second) = (orb.detectAndCompute(each, None) for each in (fixed, moved))
    if min(len(starts), len(ends)) < _FEWEST_POINTS:
        return STILL
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first, second)
    pairs = np.array([(starts[m.queryIdx].pt, ends[m.trainIdx].pt) for m in matches], np.float32)
    similarity = _similarity(pairs[:, 0].copy(), pairs[:, 1].copy(), _MATCH_TOLERANCE)
    return STILL if similarity is None else similarity


def _track(here: Array, moved: Array, corners: Array, guess: Array) -> tuple[Array, Array]:
    """The corners that can be followed there and back (Lucas-Kanade), and where they went."""

    def follow(source: Array, target: Array, points: Array) -> tuple[Array, Array]:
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


def _texture(grey: Array) -> Array:
    """Local contrast alone, since tracking reads any change in brightness as movement."""
    fine = detail(grey)
    spread = np.sqrt(cv2.GaussianBlur(fine * fine, (25, 25), 5) + 4)
    return (128 + 45 * fine / spread).clip(0, 255).round().astype(np.uint8)


def _fit(starts: Array, ends: Array, image_area: int) -> Array | None:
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


def _similarity(starts: Array, ends: Array, tolerance: float) -> Array | None:
    """Shift, turn and scale, or None unless enough points agree on a plausible one."""
    if len(starts) < _FEWEST_POINTS:
        return None
    matrix, agreeing = cv2.estimateAffinePartial2D(starts, ends, ransacReprojThreshold=tolerance)
    if matrix is None or agreeing.sum() < _FEWEST_POINTS:
        return None
    return np.vstack([matrix, [0, 0, 1]]) if 0.8 < np.hypot(*matrix[0, :2]) < 1.25 else None


def _project(warp: Array, points: Array) -> Array:
    return cv2.perspectiveTransform(points[None], warp)[0]


def _misses(warp: Array, starts: Array, ends: Array) -> Array:
    """How far the warp takes each start from its end."""
    return np.linalg.norm(_project(warp, starts) - ends, axis=1)


def _area(points: Array) -> float:
    return cv2.contourArea(cv2.convexHull(points)) if len(points) > 2 else 0.0


def equalised(first: Array, second: Array, white: float) -> list[Array]:
    """Grey versions with one histogram, flat wherever either frame is black or clipped."""
    greys: list[Array] = [cv2.transform(codes, np.full((1, 3), 1 / 3)) for codes in (first, second)]
    tones = [np.quantile(LEVELS.take(grey[::3, ::3]), _QUANTILES) / white for grey in greys]
    shared = (np.minimum(*tones) > 0.02) & (np.maximum(*tones) < 0.98)
    if shared.sum() < 2:
        return [np.zeros(grey.shape, np.uint8) for grey in greys]
    common = np.sqrt(tones[0][shared] * tones[1][shared]) * 255
    return [
        np.interp(LEVELS / white, tone[shared], common).round().astype(np.uint8).take(grey)
        for grey, tone in zip(greys, tones, strict=True)
    ]


def detail(grey: Array) -> Array:
    """The image without its noise and its broad shading."""
    plane = grey.astype(np.float32)
    return cv2.GaussianBlur(plane, (0, 0), 0.8) - cv2.GaussianBlur(plane, (25, 25), 5)


def agreement(first: Array, second: Array) -> float:
    """The correlation of two images' detail."""
    return float(np.vdot(first, second) / max(cv2.norm(first) * cv2.norm(second), 1e-9))


def _shrunk(image: Array) -> Array:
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


def _block_correlations(greys: list[Array], seen: Array) -> Array:
    """For each block with texture in both. A lone edge is none: any two horizons look alike."""

    def mean(plane: Array) -> Array:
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
