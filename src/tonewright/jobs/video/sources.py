"""Where a video's frames come from, and the passes over them that steady it."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, TypeVar

from tonewright.errors import FileError
from tonewright.image.scene import StatedExposure
from tonewright.io.atomic import file_version
from tonewright.io.read.reader import read
from tonewright.io.video.formats import Timing
from tonewright.io.video.reader import Clip
from tonewright.jobs.sequence.lookahead import steadied_ahead
from tonewright.jobs.sequence.timeline import Timeline
from tonewright.jobs.settings import Settings
from tonewright.jobs.video.frames import AnyFrame, FrameMapper, Seen
from tonewright.progress import report
from tonewright.tone.metering import Metering

Item = TypeVar("Item")

# In frames, and the memory that those may take: enough for 10 bits at 1080p.
_LOOK_AHEAD, _HELD_BYTES = 48, 320_000_000


class When(NamedTuple):
    time: int
    duration: int


@dataclass
class Source:
    frames: Callable[[], Iterator[tuple[AnyFrame, When]]]
    """Starts a pass."""
    count: int
    """An estimate, until a pass has ended."""
    timing: Timing
    held_exposure: StatedExposure | None = None
    """What the frames state, if a look-ahead of them fits in memory."""

    @classmethod
    def of_clip(cls, clip: Clip) -> "Source":
        version = file_version(clip.path)

        def frames() -> Iterator[tuple[AnyFrame, When]]:
            yield from ((frame, When(frame.time, frame.duration)) for frame in clip.frames())
            if file_version(clip.path) != version:
                raise FileError(clip.path, "the file changed while it was being read")

        fits = _LOOK_AHEAD * clip.frame_bytes <= _HELD_BYTES
        return cls(frames, clip.expected_frames, clip.timing, clip.exposure if fits else None)

    @classmethod
    def of_files(cls, paths: Sequence[Path], fps: Fraction, settings: Settings) -> "Source":
        def frames() -> Iterator[tuple[AnyFrame, When]]:
            shape = None
            for number, path in enumerate(paths):
                scene = read(
                    path, layer=settings.layer, colorspace=settings.colorspace, ocio=settings.ocio
                )
                if (shape := shape or scene.rgb.shape) != scene.rgb.shape:
                    raise FileError(
                        path, f"is not {shape[1]}x{shape[0]}, as the frames before it are"
                    )
                yield scene, When(number, 1)

        return cls(frames, len(paths), Timing(1 / fps, fps))

    def steadied(
        self, mapper: FrameMapper, match: Metering | None = None
    ) -> Iterator[tuple[tuple[Seen, When], Metering | None]]:
        """Each frame with its metering, which is `match` if that is given."""
        timeline = Timeline(sparse=True)

        def seen() -> Iterator[tuple[Seen, When]]:
            return ((mapper.see(frame), when) for frame, when in self.frames())

        def surveyed() -> Iterator[tuple[Seen, When]]:
            for frame, when in seen():
                mapper.survey(frame, timeline)
                yield frame, when

        if match is not None:
            return self._reporting("Rendering", zip(seen(), itertools.repeat(match)))
        # A stated exposure leaves only the highlights to steady, which is not worth a second pass.
        if mapper.follows(self.held_exposure):
            return self._reporting("Rendering", steadied_ahead(surveyed(), timeline, _LOOK_AHEAD))
        deque(self._reporting("Metering", surveyed()), maxlen=0)
        return self._reporting("Rendering", zip(seen(), timeline.steadied(), strict=False))

    def _reporting(self, stage: str, items: Iterator[Item]) -> Iterator[Item]:
        done = 0
        for done, item in enumerate(items, 1):
            yield item
            report(stage, done, max(self.count, done + 1))
        self.count = done
        report(stage, done, done)
