"""A decoded image, whatever file it came from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from tonewright.arrays import Array
from tonewright.image.rows import Image, Rows, as_rows


@dataclass(frozen=True, eq=False)
class Sensor:
    """A camera's channels, for changing the white balance as the camera would have."""

    from_rgb: Array
    """3x3, from the scene's RGB to the sensor's channels before any white balance."""
    from_xyz: Array
    """3x3, from the CIE XYZ of light in front of the camera to the same channels."""
    clip: float | None = None
    """A pixel with all of its RGB at this value or more was clipped, and has no known colour."""


@dataclass(frozen=True, eq=False)
class StatedExposure:
    """What a file says about how bright its picture should be."""

    kind: Literal["finished", "display", "render", "camera"]
    """A finished picture; light with a reference white, as in PQ and HLG; a render, which may
    prove to be in an absurd unit; or a camera's exposure, which is only a hint."""
    white: float = 1.0
    """The value that is white: for a camera, in its own picture. The sensor may clip above it."""
    nits: float | None = None
    """The cd/m2 that a value of 1 had in front of the camera, if EXIF tells."""
    rendition: Image | None = None
    """The ordinary picture of a gain-map photograph, linear and laid out like the scene's RGB."""
    sensor: Sensor | None = None
    """Given if the scene was developed from raw data."""
    insisted: bool = False
    """The user vouches for `white`, however absurd it looks."""
    least_white: float | None = None
    """For a bracket, the white of its longest exposure."""

    @property
    def is_certain(self) -> bool:
        """Whether `white` is to be trusted without a look at the pixels."""
        return self.insisted or self.kind in ("finished", "display")


@dataclass(frozen=True, eq=False)
class Scene:
    """Finite, scene-linear Rec. 709 pixels. `numpy.asarray(scene)` gives its RGB."""

    rgb: Array
    """HxWx3, float32, or float16 where the file holds no more. Premultiplied by any alpha."""
    alpha: Array | None = None
    """HxW, from 0 to 1, or None when the image is opaque."""
    metadata: dict[str, Any] = field(default_factory=dict)
    panorama: bool | None = None
    """Whether the file is tagged as a 360 degree panorama; None when it does not say."""
    exposure: StatedExposure | None = None
    preset: str | None = None
    """The name of the aim that the user chose, which `prepare` fills in."""
    code_step: float = 0.0
    """The light between the darkest codes of an 8-bit picture. A matrix, a turn or denoising
    hides them from the pixels, though they still show if lifted."""

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.rgb, dtype=dtype or np.float32, copy=copy)

    def streamed(self) -> "StreamedScene":
        """The same pixels as a stream, so that what is done to them makes no whole copy."""
        alpha = None if self.alpha is None else as_rows(self.alpha)
        fields: dict[str, Any] = vars(self) | {"rgb": as_rows(self.rgb), "alpha": alpha}
        return StreamedScene(**fields)


@dataclass(frozen=True, eq=False)
class StreamedScene:
    """A scene too large to hold, whose light is made anew in each pass."""

    rgb: Rows
    alpha: Rows | None = None
    """As the file has it, so it may prove to be opaque."""
    metadata: dict[str, Any] = field(default_factory=dict)
    panorama: bool | None = None
    exposure: StatedExposure | None = None
    preset: str | None = None
    code_step: float = 0.0


AnyScene = Scene | StreamedScene
SceneT = TypeVar("SceneT", Scene, StreamedScene, AnyScene)


def each_image(scene: SceneT, change: Callable[[Any], Any], *, alpha: bool = True) -> SceneT:
    """The scene with `change` applied to its light, its rendition and, if wanted, its alpha."""
    exposure = scene.exposure
    if exposure is not None and exposure.rendition is not None:
        exposure = replace(exposure, rendition=change(exposure.rendition))
    opacity: Any = change(scene.alpha) if alpha and scene.alpha is not None else scene.alpha
    return replace(scene, rgb=change(scene.rgb), alpha=opacity, exposure=exposure)
