"""The public functions for clips and series of frames."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.extras import needs_extra
from tonewright.image.conversion import Finish, as_array, as_scene, finish_of, marked
from tonewright.image.quantise import Colour
from tonewright.image.rows import ArrayFile, whole
from tonewright.image.scene import Scene
from tonewright.io.atomic import atomic_path
from tonewright.io.video.formats import Timing, choose_codec, frame_rate
from tonewright.io.write.pixels import as_image, as_levels, parse_colour, white_of
from tonewright.jobs.sequence.timeline import Timeline, steadied_ahead
from tonewright.jobs.settings import Settings
from tonewright.jobs.video.frames import FrameMapper, Series, Steadied
from tonewright.operators.registry import load_operator
from tonewright.options import Size
from tonewright.pipeline import Adjustments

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
) -> Iterator[Array]:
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

    def pictures() -> Iterator[Array]:
        for steadied in _steadied(mapper, frames, look_ahead):
            rows, scene = mapper.render(*steadied, dtype)
            picture = whole(rows)
            if (channels := scene.metadata.get("channels")) in [(), (1,)]:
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
        TimedPicture(_display_rgb(each, behind), number) for number, each in enumerate(pictures)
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


def _display_rgb(picture: Any, behind: Colour) -> Array:
    if isinstance(picture, Scene):
        raise InputError("a video holds pictures, not scenes; use tonemap_frames first")
    if (finish := finish_of(picture)) is not None and finish.gamut != "srgb":
        raise InputError(f"a video is BT.709, and cannot hold a {finish.gamut} picture")
    pixels = whole(as_image(picture))
    levels = as_levels(pixels, white_of(pixels), behind)
    return np.broadcast_to(levels, (*levels.shape[:2], 3))


def _steadied(mapper: FrameMapper, frames: Frames, look_ahead: int) -> Iterator[Steadied]:
    # Without PyAV there are no clips.
    reader = sys.modules.get("tonewright.io.video.reader")
    if reader is not None and isinstance(frames, reader.Clip):
        return Series.of_clip(frames).steadied(mapper)
    if isinstance(frames, Sequence | np.ndarray):
        return Series(lambda: map(_scene_of, frames), len(frames)).steadied(mapper)
    timeline = Timeline()

    def set_aside(scene: Scene) -> Callable[[], Scene]:
        """Its pixels wait on the disk, which also leaves their maker free to reuse the array."""
        mapper.survey(scene, timeline)
        rgb = ArrayFile.of(scene.rgb)
        alpha = None if scene.alpha is None else ArrayFile.of(scene.alpha)
        rest = replace(scene, rgb=np.empty((0, 0, 3)), alpha=None)
        return lambda: replace(
            rest, rgb=np.asarray(rgb), alpha=np.asarray(alpha) if alpha else None
        )

    waiting = steadied_ahead(map(set_aside, map(_scene_of, frames)), timeline, look_ahead)
    return ((mapper.reduce(take()), metering) for take, metering in waiting)


def _scene_of(frame: ArrayLike | Scene) -> Scene:
    """An array's scene notes its channels, so that a grey frame gives a grey picture."""
    if isinstance(frame, Scene):
        return frame
    return replace(as_scene(frame), metadata={"channels": as_array(frame).shape[2:]})
