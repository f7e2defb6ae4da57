"""The public functions for clips and series of frames."""

import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tonewright.arrays import Floats, Pixels
from tonewright.errors import FileError, InputError
from tonewright.extras import needs_extra
from tonewright.image.backdrop import Colour
from tonewright.image.conversion import as_array, as_scene
from tonewright.image.picture import Finish, finish_of, marked
from tonewright.image.rows import whole
from tonewright.image.scene import Scene
from tonewright.io.atomic import atomic_path
from tonewright.io.video.formats import Timing, choose_codec, frame_rate
from tonewright.io.write.background import parse_colour
from tonewright.io.write.pixels import as_image, as_levels, white_of
from tonewright.jobs.sequence.timeline import Timeline, steadied_ahead
from tonewright.jobs.settings import Settings
from tonewright.jobs.video.frames import FrameMapper, ReducedFrame, Series
from tonewright.operators.registry import load_operator
from tonewright.options import Size
from tonewright.pipeline import Adjustments
from tonewright.tone.metering import Metering

if TYPE_CHECKING:
    from tonewright.io.video.reader import Clip

Frames = Iterable[ArrayLike | Scene]


def read_video(
    path: str | PathLike[str],
    *,
    colorspace: str | None = None,
    ocio: str | PathLike[str] | None = None,
) -> "Clip":
    """A clip, with its `fps`. Each loop over it decodes it, and gives scenes as `read` does."""
    with needs_extra("video"):
        from tonewright.io.video.reader import Clip
    return Clip(_as_path(path), colorspace, ocio)


def tonemap_frames(
    frames: Frames,
    operator: str = "natural",
    *,
    model: str | PathLike[str] | None = None,
    view: str | None = None,
    ocio: str | PathLike[str] | None = None,
    metering: str = "auto",
    preset: str | None = None,
    size: Size | None = None,
    panorama: bool | None = None,
    look_ahead: int = 72,
    device: str = "auto",
    dtype: DTypeLike = np.uint8,
    **adjustments: Unpack[Adjustments],
) -> Iterator[Pixels]:
    """`tonemap` for each frame of a series, kept steady through pans, cuts and dissolves.

    A clip is steadied as by the command, and a list or an array whole. Anything else is read once:
    `look_ahead` frames wait in temporary files.
    """
    _check_iterable(frames)
    if unknown := adjustments.keys() - Adjustments.__annotations__.keys():
        raise InputError(f"unknown setting {min(unknown)!r}")
    if look_ahead < 1:
        raise InputError(f"look_ahead must be at least 1, not {look_ahead}")
    settings = Settings.of(
        metering=metering, preset=preset, size=size, panorama=panorama, **adjustments
    )
    operator, device = str(operator).lower(), str(device).lower()
    loaded = load_operator(operator, model, device=device, view=view, ocio=ocio)
    mapper = FrameMapper(loaded, settings, None)

    def pictures() -> Iterator[Pixels]:
        for item, channels, steadied in _steadied(mapper, frames, look_ahead):
            picture = whole(mapper.render(item, steadied, dtype)[0])
            if channels in [(), (1,)]:
                picture = picture[..., 1].reshape(*picture.shape[:2], *channels).copy()
            yield marked(picture, Finish(geometry=mapper.geometry, panorama=panorama))

    return pictures()


def write_video(
    path: str | PathLike[str],
    pictures: Iterable[ArrayLike],
    *,
    fps: float | Fraction | str,
    codec: str | None = None,
    quality: int = 95,
    background: str = "black",
) -> None:
    """Save pictures such as `tonemap_frames` gives as a BT.709 video, whole or not at all.

    The suffix picks the container. `codec` is h264, hevc, av1 or prores. `background` is the
    CSS colour behind any alpha.
    """
    with needs_extra("video"):
        from tonewright.io.video.writer import TimedPicture, VideoSpec, encode
    _check_iterable(pictures)
    path, rate = _as_path(path), frame_rate(fps)
    codec = choose_codec(path.suffix.lower(), codec)
    spec = VideoSpec(Timing(1 / rate, rate), codec, Settings(quality=quality).quality)
    behind = parse_colour(background)
    timed = (
        TimedPicture(_display_rgb(each, behind), number, 1) for number, each in enumerate(pictures)
    )
    with atomic_path(path) as partial:
        encode(partial, timed, spec)


def _as_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputError(f"expected the path of a video, not {type(path).__name__}")
    return Path(path)


def _check_iterable(frames: Any) -> None:
    if isinstance(frames, str) or not (isinstance(frames, Iterable) or hasattr(frames, "__len__")):
        raise InputError(f"expected a series of frames, not {type(frames).__name__}")


def _display_rgb(picture: Any, behind: Colour) -> Floats:
    if isinstance(picture, Scene):
        raise InputError("a video holds pictures, not scenes; use tonemap_frames first")
    if (finish := finish_of(picture)) is not None and finish.gamut != "srgb":
        raise InputError(f"a video is BT.709, and cannot hold a {finish.gamut} picture")
    pixels = whole(as_image(picture))
    levels = as_levels(pixels, white_of(pixels), behind)
    return np.broadcast_to(levels, (*levels.shape[:2], 3))


def _steadied(
    mapper: FrameMapper, frames: Frames, look_ahead: int
) -> Iterator[tuple[ReducedFrame, tuple[int, ...], Metering | None]]:
    """Each frame, the shape that its pixels were given in, and its metering."""
    timeline = Timeline()
    # Without PyAV there are no clips.
    reader = sys.modules.get("tonewright.io.video.reader")
    if reader is not None and isinstance(frames, reader.Clip):
        for (item, _), metering in Series.of_clip(frames).steadied(mapper):
            yield item, (3,), metering
    elif isinstance(frames, Sequence | np.ndarray):
        for frame in frames:
            mapper.survey(mapper.reduce(as_scene(frame)), timeline)
        for frame, metering in zip(frames, timeline.steadied(), strict=True):
            yield mapper.reduce(as_scene(frame)), _channels(frame), metering
    else:

        def set_aside(frame: Any) -> _Waiting:
            scene = as_scene(frame)
            mapper.survey(mapper.reduce(scene), timeline)
            return _Waiting(scene, _channels(frame))

        for waiting, metering in steadied_ahead(map(set_aside, frames), timeline, look_ahead):
            yield mapper.reduce(waiting.take()), waiting.channels, metering


def _channels(frame: Any) -> tuple[int, ...]:
    return (3,) if isinstance(frame, Scene) else as_array(frame).shape[2:]


class _Waiting:
    """A scene whose pixels are on the disk. That also leaves its maker free to reuse the array."""

    def __init__(self, scene: Scene, channels: tuple[int, ...]) -> None:
        self.channels = channels
        self._has_alpha = scene.alpha is not None
        try:
            # Unbuffered, so that a full disk shows here and not when the file is closed.
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            for plane in (scene.rgb, scene.alpha)[: 1 + self._has_alpha]:
                np.save(self._file, np.asarray(plane), allow_pickle=False)
        except OSError as error:
            raise FileError(
                Path(tempfile.tempdir or "TMPDIR"),
                f"the temporary folder cannot hold the waiting frames ({error.strerror or 'full'});"
                " lower look_ahead, or set TMPDIR to another",
            ) from error
        self._rest = replace(scene, rgb=np.empty((0, 0, 3)), alpha=None)

    def take(self) -> Scene:
        with self._file as file:
            file.seek(0)
            rgb = np.load(file)
            return replace(self._rest, rgb=rgb, alpha=np.load(file) if self._has_alpha else None)
