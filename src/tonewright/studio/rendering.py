"""The last step of a preview: a scene and its field as the export's pixels, or plainly exposed."""

from dataclasses import dataclass, replace

import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.image.backdrop import Colour, laid_over
from tonewright.image.rgb import linear_to_srgb
from tonewright.image.rows import Rows, cropped, whole
from tonewright.image.scene import Scene
from tonewright.image.sharpen import REACH, amount_for, sharpened
from tonewright.image.strips import for_each_strip, widened
from tonewright.io.colorspace.gamuts import from_rec709
from tonewright.io.write.background import BLACK
from tonewright.pipeline import picture_rows
from tonewright.studio.draft import shrink
from tonewright.tone.apply import shaded_rows
from tonewright.tone.controls import Controls
from tonewright.tone.field import ToneField
from tonewright.tone.framing import EMPTY_ALPHA
from tonewright.tone.reduce import Reduced

Region = tuple[slice, slice]
WHOLE = (slice(None), slice(None))
_BYTES, _FLOATS = np.dtype(np.uint8), np.dtype(np.float32)
_MID_GREY = 0.18
_STEPS = 1 << 14
_LEVELS = np.rint(255 * linear_to_srgb(np.linspace(0, 1, _STEPS + 1))).astype(np.uint8)


@dataclass(frozen=True)
class Renderer:
    """Applies a field and the controls to a scene, and gives bytes for the screen."""

    controls: Controls
    gamut: str
    behind: Colour | None
    """What takes the place of alpha. None keeps it."""

    def region(self, scene: Scene, field: ToneField, region: Region, *, exact: bool) -> Pixels:
        """A part of the picture at its own size. Unless `exact`, it is not sharpened."""
        alpha = None if self.behind == BLACK else scene.alpha
        behind = None if alpha is None else self.behind
        if behind is not None and exact:
            # The dither of a picture that is laid over a colour starts at its corner.
            return whole(cropped(self._picture(scene, field, None), region))
        if exact and (amount := amount_for(scene, self.controls.sharpen)):
            wider, inner = zip(*map(widened, region, (REACH, REACH), scene.rgb.shape), strict=False)
            shaded = self._shaded(scene, alpha, field, _FLOATS, wider)
            corner = wider[0].start, wider[1].start
            return whole(sharpened(shaded, amount, _BYTES, corner))[inner]
        rows = self._shaded(scene, alpha, field, _BYTES if behind is None else _FLOATS, region)
        return whole(rows if behind is None else laid_over(rows, behind, _BYTES))

    def shrunk(self, scene: Scene, field: ToneField, scale: float) -> Pixels:
        """The whole picture, as `--size` gives it."""
        size = max(int(scale * max(scene.rgb.shape[:2]) + 1e-6), 1)
        return whole(self._picture(scene, field, size))

    @property
    def _controls(self) -> Controls:
        """The field already holds the detail."""
        return replace(self.controls, detail=1.0)

    def _shaded(
        self, scene: Scene, alpha: Floats | None, field: ToneField, dtype: np.dtype, region: Region
    ) -> Rows:
        return shaded_rows(
            scene.rgb,
            alpha,
            field,
            self._controls,
            dtype,
            region=region,
            rendition=None if scene.exposure is None else scene.exposure.rendition,
            primaries=from_rec709(self.gamut),
        )

    def _picture(self, scene: Scene, field: ToneField, size: int | None) -> Rows:
        return picture_rows(
            scene,
            field,
            self._controls,
            size=size,
            dtype=_BYTES,
            keep_alpha=self.behind != BLACK,
            primaries=from_rec709(self.gamut),
            background=self.behind,
        )


class PlainRenderer(Renderer):
    """A plain exposure, to compare with."""

    def region(self, scene: Scene, field: ToneField, region: Region, *, exact: bool) -> Pixels:
        alpha = None if self.behind == BLACK or scene.alpha is None else scene.alpha[region]
        return expose(scene.rgb[region], alpha, metered_white(field.scene))

    def shrunk(self, scene: Scene, field: ToneField, scale: float) -> Pixels:
        size = (max(1, round(side * scale)) for side in scene.rgb.shape[1::-1])
        return self.region(shrink(scene, *size), field, WHOLE, exact=True)


def metered_white(scene: Reduced) -> float:
    """The light that clips when the scene's median is mid grey, as a camera would set it."""
    lit = scene.luminance[scene.coverage > 0.25]
    return float(np.median(lit.astype(np.float64))) / _MID_GREY if lit.size else 1.0


def expose(rgb: Floats, alpha: Floats | None, white: float) -> Pixels:
    """The light over `white`, clipped, as sRGB bytes."""
    picture = np.empty((*rgb.shape[:2], 3 if alpha is None else 4), np.uint8)

    def render(strip: slice) -> None:
        light = rgb[strip] * np.float64(_STEPS / white)
        if alpha is not None:
            opacity = alpha[strip].astype(np.float32).clip(0, 1)
            light /= np.where(opacity > EMPTY_ALPHA, opacity, 1)[..., None]
            picture[strip, :, 3] = np.rint(255 * opacity)
        picture[strip, :, :3] = _LEVELS[(light.clip(0, _STEPS) + 0.5).astype(np.intp)]

    for_each_strip(len(rgb), rgb.shape[1], render)
    return picture
