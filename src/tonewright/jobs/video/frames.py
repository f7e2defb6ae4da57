"""Reduce and render the frames of a series, wherever they come from."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from tonewright.image.backdrop import Colour
from tonewright.image.geometry import Geometry
from tonewright.image.panorama import settle_panorama
from tonewright.image.rows import Rows, anywhere
from tonewright.image.scene import AnyScene, Scene, SceneT, StatedExposure, StreamedScene
from tonewright.io.colorspace.gamuts import from_rec709
from tonewright.io.video.blocks import BlockPicture, Blocks
from tonewright.io.write.background import BLACK
from tonewright.jobs.sequence.change import sketch_of
from tonewright.jobs.sequence.timeline import Timeline
from tonewright.jobs.settings import Settings
from tonewright.operators.base import Operator, lockable, untrimmed
from tonewright.pipeline import picture_rows, prepare
from tonewright.tone.development import Development
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced, reduce, working_shape
from tonewright.tone.white_balance import Balance, WhiteBalancer

# No network runs on a clip that states its exposure, and its regions need no more than this.
_STATED_WORKING_SIZE = 192


class Decoded(Protocol):
    """A frame of a clip, whose light can be made at any size."""

    def scene(self, shape: tuple[int, int] | None = None) -> Scene: ...

    def streamed(self) -> StreamedScene: ...

    def blocks(self) -> tuple[Blocks, StreamedScene] | None: ...


AnyFrame = Scene | Decoded


class Seen(NamedTuple):
    frame: AnyFrame
    """If it is a scene, that is already prepared."""
    reduced: Reduced


class FrameMapper:
    """Maps the frames of one series. Its first with light settles what must be the same in all."""

    def __init__(self, operator: Operator, settings: Settings, behind: Colour | None) -> None:
        """With nothing `behind` them, the pictures keep their alpha."""
        self._operator, self._settings, self._behind = lockable(operator), settings, behind
        self._spec, self._wraps = untrimmed(operator.spec), settings.panorama
        self._is_settled = False
        self._balance: Balance | None = None
        self._small_shape: tuple[int, int] | None = None

    def follows(self, exposure: StatedExposure | None) -> bool:
        """Whether frames that state this are shown as they say, without being metered."""
        is_certain = exposure is not None and exposure.is_certain
        is_metered = self._settings.preset or self._settings.metering in ("scene", "average")
        return is_certain and self._spec.stated and not is_metered

    def see(self, frame: AnyFrame) -> Seen:
        if not self._is_settled:
            self._settle(frame)
        if isinstance(frame, Scene):
            frame = scene = self._prepared(frame)
        else:
            # Code values are nearly logarithmic, so averaging them is close to what `reduce` does.
            scene = self._prepared(frame.scene(self._small_shape), denoise=False)
        return Seen(frame, reduce(scene, self._spec, over_black=self._behind == BLACK))

    def survey(self, seen: Seen, timeline: Timeline) -> None:
        if seen.reduced.coverage.any():
            timeline.add(sketch_of(seen.reduced), partial(self._operator.meter, seen.reduced))
        else:
            timeline.add_black()

    def render(
        self, seen: Seen, metering: Metering | None, dtype: DTypeLike
    ) -> tuple[Rows, AnyScene]:
        """The picture, and the scene that it shows."""
        frame = seen.frame
        scene = frame if isinstance(frame, Scene) else self._prepared(frame.streamed())
        return self._picture(scene, seen.reduced, metering, dtype), scene

    def render_blocks(self, seen: Seen, metering: Metering | None) -> Rows | BlockPicture:
        """A float picture for a 4:2:0 video. It is made by blocks if the pixels stay in place."""
        settings = self._settings
        moves = settings.size or settings.geometry != Geometry() or settings.development.denoise
        moves = moves or settings.controls.sharpen
        if moves or isinstance(seen.frame, Scene) or (found := seen.frame.blocks()) is None:
            return self.render(seen, metering, np.float32)[0]
        blocks, ends = found
        return BlockPicture(
            blocks, self._picture(self._prepared(ends), seen.reduced, metering, np.float32)
        )

    def _picture(
        self, scene: AnyScene, reduced: Reduced, metering: Metering | None, dtype: DTypeLike
    ) -> Rows:
        operator, settings = self._operator, self._settings
        return picture_rows(
            scene,
            operator(reduced) if metering is None else operator.locked(reduced, metering),
            settings.controls,
            size=settings.size,
            dtype=np.dtype(dtype),
            keep_alpha=self._behind != BLACK,
            primaries=from_rec709(settings.gamut),
            background=self._behind,
        )

    def _settle(self, frame: AnyFrame) -> None:
        source: Any = frame if isinstance(frame, Scene) else frame.streamed()
        if not anywhere(source.rgb, lambda part: part.max() > 0):
            return
        self._is_settled = True
        self._balance = WhiteBalancer(source).resolve(self._settings.development)
        scene = settle_panorama(self._prepared(source, denoise=False), self._wraps)
        self._wraps = scene.panorama
        if isinstance(frame, Scene):
            return
        if self.follows(scene.exposure):
            self._spec = replace(self._spec, working_size=_STATED_WORKING_SIZE)
        kept = len(scene.rgb), scene.rgb.shape[1]
        sides = zip(
            source.rgb.shape[:2], kept, working_shape(*kept, self._spec.working_size), strict=True
        )
        height, width = (
            min(whole, round(whole * working / part)) for whole, part, working in sides
        )
        self._small_shape = height, width

    def _prepared(self, scene: SceneT, *, denoise: bool = True) -> SceneT:
        settings = self._settings
        scene = scene if self._balance is None else self._balance.apply(scene)
        rest = Development(denoise=settings.development.denoise if denoise else 0)
        scene = prepare(scene, settings.metering, rest, settings.geometry, settings.preset)
        return scene if self._wraps is None else replace(scene, panorama=self._wraps)
