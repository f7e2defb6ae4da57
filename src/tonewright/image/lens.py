"""A lens's distortion, vignetting and colour fringes, from Lensfun's profiles.

Each is a function of the radius, which is 0 at the picture's centre and 1 in its corners.
"""

import math
import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np

from tonewright.arrays import Array
from tonewright.image.resample import Lookup
from tonewright.image.scene import AnyScene, SceneT

Fault = Literal["distortion", "vignetting", "fringes"]
FAULTS: frozenset[Fault] = frozenset({"distortion", "vignetting", "fringes"})
# Barrel distortion shows a little more than the corners once it is undone.
_RADII = np.linspace(0, 1.3, 1301)
# In pixels: half the diagonal of the pictures that Lensfun is asked about.
_PLACES_REACH, _GAIN_REACH = 2000, 200
_DEGREE = 6
_MOST_GAIN = 8
# A camera whose field is this much narrower than its sensor's was set to use only a part of that.
_CROP_MODE = 1.15


@dataclass(frozen=True)
class RawShot:
    """What a camera's raw file says of its optics. A scene from one has it as `metadata["raw"]`."""

    maker: str = ""
    camera: str = ""
    lens: str = ""
    focal_length: float = 0.0
    """In millimetres. Like the other numbers, it is 0 if unknown."""
    full_frame_focal_length: float = 0.0
    f_number: float = 0.0
    faults: frozenset[Fault] = FAULTS
    """Those that the pixels still have."""


@dataclass(frozen=True, eq=False)
class Profile:
    """A lens at one focal length and aperture. Each part is None if it is unknown or corrected."""

    distortion: Array | None
    """At each of `_RADII`, once corrected: how many times further out that place was recorded."""
    gain: Array | None
    """At each of `_RADII`, as recorded: what undoes the vignetting."""
    fringes: Array | None
    """For red and for blue, a quadratic in the radius: how many times further out than green."""

    def locate(self, x: Array, y: Array, shape: tuple[int, ...]) -> Lookup:
        """Where these places of the corrected picture were recorded. Both have this shape."""
        x, y = x - shape[1] / 2, y - shape[0] / 2
        radius = np.sqrt(x * x + y * y) / (math.hypot(*shape[:2]) / 2)
        scale = 1.0 if self.distortion is None else np.interp(radius, _RADII, self.distortion)
        gain = None if self.gain is None else np.interp(radius * scale, _RADII, self.gain)
        return Lookup(x * scale + shape[1] / 2, y * scale + shape[0] / 2, gain)


def marked_corrected(scene: SceneT, *faults: Fault) -> SceneT:
    """Note in a raw file's scene that these are corrected, so that it is not done twice."""
    shot = scene.metadata["raw"]
    left = replace(shot, faults=shot.faults - set(faults))
    return replace(scene, metadata=scene.metadata | {"raw": left})


def profile_of(scene: AnyScene) -> Profile | None:
    """The profile of the scene's lens, if it is from a raw file and Lensfun knows the lens."""
    shot = scene.metadata.get("raw")
    if shot is None or not (shot.faults and shot.camera):
        return None
    short, long = sorted(scene.rgb.shape[:2])
    return _profile(shot, math.atan2(short, long))


@lru_cache(16)
def _profile(shot: RawShot, corner_angle: float) -> Profile | None:
    import lensfunpy

    camera = _camera(shot)
    if camera is None or (lens := _lens(shot, camera)) is None:
        return None
    focal = shot.focal_length or (lens.min_focal if lens.min_focal == lens.max_focal else 0)
    if not 0 < 0.9 * lens.min_focal <= focal <= 1.1 * max(lens.max_focal, lens.min_focal):
        return None
    crop = shot.full_frame_focal_length / focal
    crop = crop if crop > _CROP_MODE * camera.crop_factor else camera.crop_factor

    def modifier(reach: int, flag: int) -> Any:
        """Lensfun's model of one fault, on a picture with a pixel at its very centre."""
        sides = (2 * round(reach * each(corner_angle)) + 1 for each in (math.cos, math.sin))
        made = lensfunpy.Modifier(lens, crop, *sides)
        made.initialize(focal, shot.f_number, scale=1, pixel_format=np.float32, flags=flag)
        return made

    flags, distortion, fringes, gain = lensfunpy.ModifyFlags, None, None, None
    # A fisheye's curves are what it was chosen for.
    if "distortion" in shot.faults and lens.type == lensfunpy.LensType.RECTILINEAR:
        model = modifier(_PLACES_REACH, flags.DISTORTION)
        if scales := _scales(model, model.apply_geometry_distortion):
            distortion = _zoomed_to_fill(scales[0], math.sin(corner_angle))
    if "fringes" in shot.faults:
        model = modifier(_PLACES_REACH, flags.TCA)
        if scales := _scales(model, model.apply_subpixel_distortion):
            fringes = np.polyfit(_RADII[_RADII <= 1], np.transpose(scales[::2])[_RADII <= 1], 2).T
    if "vignetting" in shot.faults and shot.f_number > 0:
        gain = _gain(modifier(_GAIN_REACH, flags.VIGNETTING))
    return Profile(distortion, gain, fringes)


@cache
def _database() -> Any:
    """Load only the bundled profiles, so that every machine gives the same picture."""
    import lensfunpy

    return lensfunpy.Database(load_common=False)


def _camera(shot: RawShot) -> Any:
    """Find the camera in Lensfun. Makers vary their names, so only the first word counts."""

    def key(maker: str, model: str) -> tuple[list[str], str]:
        return maker.casefold().split()[:1], "".join(model.casefold().split())

    wanted = key(shot.maker, shot.camera)
    same = [each for each in _database().cameras if key(each.maker, each.model) == wanted]
    return min(same, key=lambda each: each.variant is not None, default=None)


def _lens(shot: RawShot, camera: Any) -> Any:
    """Find the lens in Lensfun. None unless one fits best: another's profile would add faults."""
    # Lensfun gives a fixed lens a mount of its own, named in lower case.
    if camera.mount[:1].islower():
        # The longer names are those of the same lens with a converter on it.
        return min(_database().find_lenses(camera), key=lambda each: len(each.model), default=None)
    # A name such as "50mm f/1.8" could be any maker's.
    if not re.sub(r"mm|[f\d\W]", "", shot.lens.casefold()):
        return None
    found = _database().find_lenses(camera, None, shot.lens)
    best = {each.model for each in found if each.score == found[0].score}
    return found[0] if len(best) == 1 else None


def _scales(modifier: Any, apply: Any) -> list[Array]:
    """For each channel that `apply` moves, its scale at `_RADII`. Empty if not calibrated."""
    middle, row = modifier.width // 2, modifier.height // 2
    reach = math.hypot(middle, row)
    if (places := apply(middle, row, round(reach * _RADII[-1]), 1)) is None:
        return []
    moved = (places[0, 1:, ..., 0].reshape(places.shape[1] - 1, -1) - middle) / reach
    radii = np.arange(1, len(moved) + 1) / reach
    # Lensfun's fast square root leaves a ripple, which the fit removes.
    fits = np.polyfit(radii, moved / radii[:, None], _DEGREE, w=radii)
    return [np.polyval(fit, _RADII) for fit in fits.T]


def _zoomed_to_fill(scales: Array, nearest_edge: float) -> Array:
    """The same distortion, zoomed to show all that it can with no empty border."""
    border = _RADII[(nearest_edge <= _RADII) & (_RADII <= 1)]
    zoom = np.min(np.interp(border, np.maximum.accumulate(_RADII * scales), _RADII) / border)
    return zoom * np.interp(zoom * _RADII, _RADII, scales)


def _gain(modifier: Any) -> Array | None:
    """What undoes the vignetting at `_RADII`, or None if it is not calibrated."""
    white = np.ones((modifier.height, modifier.width, 3), np.float32)
    if not modifier.apply_color_modification(white):
        return None
    row, middle = modifier.height // 2, modifier.width // 2
    # From the centre to the middle of a side, and on along that side to the corner.
    gains = np.concatenate([white[row, middle:, 0], white[row + 1 :, -1, 0]])
    radii = np.concatenate([np.arange(middle + 1), np.hypot(middle, np.arange(1, row + 1))])
    return np.interp(_RADII, radii / radii[-1], gains).clip(1 / _MOST_GAIN, _MOST_GAIN)
