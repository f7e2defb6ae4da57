"""Meter, steady and render the frames of a series, wherever they come from."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from tonewright.errors import FileError
from tonewright.image.development import Development, Geometry
from tonewright.image.panorama import settle_panorama
from tonewright.image.quantise import Colour
from tonewright.image.reframe import levelled
from tonewright.image.rows import Rows, anywhere
from tonewright.image.scene import AnyScene, Scene, SceneT, StatedExposure
from tonewright.io.atomic import file_version
from tonewright.io.colorspace.primaries import from_rec709
from tonewright.io.read.reader import read
from tonewright.io.video.frame import BlockPicture, Frame
from tonewright.io.write.pixels import BLACK
from tonewright.jobs.sequence.change import sketch_of
from tonewright.jobs.sequence.timeline import Timeline, steadied_ahead
from tonewright.jobs.settings import Settings
from tonewright.operators.base import Operator, lockable, untrimmed
from tonewright.pipeline import picture_rows, prepare
from tonewright.progress import report
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced, reduce, working_shape
from tonewright.tone.white_balance import Balance, WhiteBalancer

if TYPE_CHECKING:
    from tonewright.io.video.reader import Clip

# No network runs on a clip that states its exposure, and its regions need no more than this.
_STATED_WORKING_SIZE = 192
# In frames, and the memory that those may take: enough for 10 bits at 1080p.
_LOOK_AHEAD, _HELD_BYTES = 48, 320_000_000

Item = TypeVar("Item")
AnyFrame = Scene | Frame


class ReducedFrame(NamedTuple):
    """A frame, and the small version of it that the operator works on."""

    frame: AnyFrame
    """If it is a scene, that is already prepared."""
    reduced: Reduced


Steadied = tuple[ReducedFrame, Metering | None]


class FrameMapper:
    """Maps the frames of one series. Its first with light settles what must be the same in all."""

    def __init__(self, operator: Operator, settings: Settings, behind: Colour | None) -> None:
        """With nothing `behind` them, the pictures keep their alpha."""
        self._operator, self._settings, self._behind = lockable(operator), settings, behind
        self._spec, self._wraps = untrimmed(operator.spec), settings.panorama
        self.geometry = settings.geometry
        """With numbers in place of `auto`, once a frame with light has been seen."""
        self._is_settled = False
        self._balance: Balance | None = None
        self._small_shape: tuple[int, int] | None = None

    def keeps_exposure(self, exposure: StatedExposure | None) -> bool:
        """Whether frames that state this are shown as they say, without being metered."""
        is_certain = exposure is not None and exposure.is_certain
        is_metered = self._settings.preset or self._settings.metering in ("scene", "average")
        return is_certain and self._spec.stated and not is_metered

    def reduce(self, frame: AnyFrame) -> ReducedFrame:
        """Reduce a frame to the operator's working size."""
        if not self._is_settled:
            self._settle(frame)
        if isinstance(frame, Scene):
            frame = scene = self._prepared(frame)
        else:
            # Code values are nearly logarithmic, so averaging them is close to what `reduce` does.
            scene = self._prepared(frame.scene(self._small_shape), denoise=False)
        return ReducedFrame(frame, reduce(scene, self._spec, over_black=self._behind == BLACK))

    def survey(self, frame: AnyFrame, timeline: Timeline) -> ReducedFrame:
        """Reduce a frame, and add it to the timeline that steadies the series."""
        item = self.reduce(frame)
        if item.reduced.coverage.any():
            timeline.add(sketch_of(item.reduced), partial(self._operator.meter, item.reduced))
        else:
            timeline.add_black()
        return item

    def render(
        self, item: ReducedFrame, metering: Metering | None, dtype: DTypeLike
    ) -> tuple[Rows, AnyScene]:
        """The picture, and the scene that it shows."""
        frame = item.frame
        scene = frame if isinstance(frame, Scene) else self._prepared(frame.streamed())
        return self._picture(scene, item.reduced, metering, dtype), scene

    def render_for_video(
        self, item: ReducedFrame, metering: Metering | None, *, is_420: bool
    ) -> Rows | BlockPicture:
        """A float picture. A 4:2:0 video's is made by blocks, if the pixels stay in place."""
        settings = self._settings
        is_moved = settings.size or self.geometry != Geometry()
        is_filtered = settings.development.denoise or settings.controls.sharpen
        is_plain = is_420 and not (is_moved or is_filtered)
        if not (is_plain and isinstance(item.frame, Frame) and (found := item.frame.blocks())):
            return self.render(item, metering, np.float32)[0]
        luma, codes, light = found
        ends = self._picture(self._prepared(light), item.reduced, metering, np.float32)
        return BlockPicture(luma, codes, ends)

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
        """Fix the series' framing, white balance and working size, unless the frame is black."""
        source: Any = frame if isinstance(frame, Scene) else frame.streamed()
        if not anywhere(source.rgb, lambda part: part.max() > 0):
            return
        self._is_settled = True
        self.geometry = levelled(source, self.geometry)
        self._balance = WhiteBalancer(source).resolve(self._settings.development)
        scene = settle_panorama(self._prepared(source, denoise=False), self._wraps)
        self._wraps = scene.panorama
        if isinstance(frame, Scene):
            return
        if self.keeps_exposure(scene.exposure):
            self._spec = replace(self._spec, working_size=_STATED_WORKING_SIZE)
        # So small that what the framing keeps of it has the working size.
        full, kept = np.array(source.rgb.shape[:2]), scene.rgb.shape[:2]
        small = full * working_shape(kept[0], kept[1], self._spec.working_size) / kept
        self._small_shape = tuple(np.minimum(full, small.round()).astype(int).tolist())

    def _prepared(self, scene: SceneT, *, denoise: bool = True) -> SceneT:
        settings = self._settings
        scene = scene if self._balance is None else self._balance.apply(scene)
        rest = Development(denoise=settings.development.denoise if denoise else 0)
        scene = prepare(scene, settings.metering, rest, self.geometry, settings.preset)
        return scene if self._wraps is None else replace(scene, panorama=self._wraps)


@dataclass
class Series:
    """Frames that can be gone through more than once: a clip, files or a list."""

    frames: Callable[[], Iterator[AnyFrame]]
    """Starts a pass."""
    count: int
    """An estimate, until a pass has ended."""
    one_pass_exposure: StatedExposure | None = None
    """What the frames state, if a look-ahead of them fits in memory."""

    @classmethod
    def of_clip(cls, clip: "Clip") -> "Series":
        version = file_version(clip.path)

        def frames() -> Iterator[Frame]:
            yield from clip.frames()
            if file_version(clip.path) != version:
                raise FileError(clip.path, "the file changed while it was being read")

        fits = _LOOK_AHEAD * clip.frame_bytes <= _HELD_BYTES
        return cls(frames, clip.expected_frames, clip.exposure if fits else None)

    @classmethod
    def of_files(cls, paths: Sequence[Path], settings: Settings) -> "Series":
        layer, colorspace, ocio = settings.layer, settings.colorspace, settings.input_ocio

        def frames() -> Iterator[Scene]:
            size = None
            for path in paths:
                scene = read(path, layer=layer, colorspace=colorspace, ocio=ocio)
                own = "{1}x{0}".format(*scene.rgb.shape)
                if (size := size or own) != own:
                    raise FileError(path, f"is not {size}, as the frames before it are")
                yield scene

        return cls(frames, len(paths))

    def steadied(self, mapper: FrameMapper, match: Metering | None = None) -> Iterator[Steadied]:
        """Each frame with its metering, which is `match` if that is given."""
        timeline = Timeline()
        reduced = map(mapper.reduce, self.frames())
        surveyed = (mapper.survey(frame, timeline) for frame in self.frames())
        if match is not None:
            return self._reporting("Rendering", zip(reduced, itertools.repeat(match)))
        # A stated exposure leaves only the highlights to steady, which is not worth a second pass.
        if mapper.keeps_exposure(self.one_pass_exposure):
            return self._reporting("Rendering", steadied_ahead(surveyed, timeline, _LOOK_AHEAD))
        deque(self._reporting("Metering", surveyed), maxlen=0)
        return self._reporting("Rendering", zip(reduced, timeline.steadied(), strict=False))

    def _reporting(self, stage: str, items: Iterator[Item]) -> Iterator[Item]:
        done = 0
        for done, item in enumerate(items, 1):
            yield item
            report(stage, done, max(self.count, done + 1))
        self.count = done
        report(stage, done, done)
