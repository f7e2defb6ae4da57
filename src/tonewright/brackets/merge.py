"""The public `merge`: read a bracket's frames, merge them, and return a scene."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
from numpy.typing import ArrayLike

from tonewright.brackets.alignment import turned_one_way
from tonewright.brackets.frame import NO_DETAILS, Frame
from tonewright.brackets.grouping import Shot
from tonewright.brackets.settings import MOST_FRAMES, Merging
from tonewright.brackets.stack import Merged, darkest_first, merge_frames
from tonewright.errors import InputError, within_memory
from tonewright.image.conversion import as_array, as_scene
from tonewright.image.rgb import srgb_to_linear
from tonewright.image.rows import ArrayFile, whole
from tonewright.image.scene import AnyScene, Scene, Sensor, StatedExposure
from tonewright.io.metadata.exposure import nits_at, stated_nits
from tonewright.io.read.linearise import is_opaque
from tonewright.io.read.reader import RAW_SUFFIXES, opened_scene, read
from tonewright.progress import report

__all__ = ["MOST_FRAMES", "as_bracket", "find_frame", "in_common_unit", "in_name_order", "merge"]

Source = str | PathLike[str] | BinaryIO | Scene | ArrayLike
UNIT_NITS = 100.0
"""The cd/m2 of a value of 1 in every bracket with EXIF."""
# A frame with more light than this becomes codes strip by strip.
_STREAM_ABOVE_BYTES = 100_000_000
# A bracket with more codes than this waits on disk, which is slower.
_HELD_BYTES = 450_000_000
_MIXED = "RAW and developed frames cannot be mixed; name only one kind"


def merge(
    frames: Iterable[Source],
    *,
    align: bool = True,
    deghost: bool = True,
    deghost_strength: float = 1.0,
    reference: Source | None = None,
    reference_frame: int | None = None,
    stops: float | None = None,
    layer: str | None = None,
    colorspace: str | None = None,
    ocio: str | PathLike[str] | None = None,
) -> Scene:
    """Merge one bracket's frames, given in any order, into scene-linear Rec. 709 radiance.

    A frame is a path, a binary file object, a scene from `read`, or an array: uint8 or uint16 sRGB,
    or float linear light that clips at 1.
    The result has the viewpoint, moment and metadata of the middle exposure, unless `reference` is
    one of `frames`, or `reference_frame` gives its place, with 1 for the darkest.
    With EXIF a value of 1 is 100 cd/m2; without, the result has the reference's mid grey.
    `stops` is the step from each frame to the next. If it had to be guessed, `metadata["notices"]`
    says so. `align` undoes the camera's movement, and `deghost` the subjects'. At a
    `deghost_strength` of 2, changes half as large count as movement. The rest are as for `read`.
    """
    checked = Merging(align, deghost, deghost_strength, reference_frame, stops)
    sources = _checked_sources(frames)
    wanted = None if reference is None else _index_of(reference, sources)
    with within_memory(_name(sources[0], 1)):
        loaded = []
        for done, source in enumerate(sources):
            report("Merging", done, len(sources) + 1)
            with _opened(source, layer, colorspace, ocio) as scene:
                loaded.append(_frame(scene, _name(source, done + 1), _HELD_BYTES // len(sources)))
            del scene
        report("Merging", len(sources), len(sources) + 1)
        if len({frame.linear for frame in loaded}) > 1:
            raise InputError(_MIXED)
        chosen = None if reference_frame is None else min(reference_frame, len(loaded)) - 1
        if wanted is not None:
            chosen = darkest_first(loaded).index(loaded[wanted])
        loaded = turned_one_way(darkest_first(loaded), chosen)
        merged = merge_frames(
            loaded,
            # A turn of the camera bends a 360 degree panorama in a way that no flat warp undoes.
            align=align and not any(frame.details.panorama for frame in loaded),
            deghost=checked.deghost_strength if deghost else 0,
            reference=None if chosen is None else loaded[chosen],
            stops=checked.stops,
        )
    return _scene(merged)


def in_common_unit(photograph: Scene) -> Scene:
    """A single photograph in the unit that `merge` gives, if its EXIF states an exposure."""
    exif, stated = photograph.metadata.get("exif", b""), photograph.exposure
    exposure = Shot.of(exif).exposure
    if exposure is None or stated is None or stated.kind not in ("camera", "finished"):
        return photograph
    is_raw = stated.kind == "camera"
    gain = (stated.nits or nits_at(exposure, raw=is_raw)) / UNIT_NITS
    nits = None if stated_nits(exif, raw=is_raw) is None else UNIT_NITS
    scaled = StatedExposure(
        "camera", stated.white * gain, nits, sensor=_scaled_sensor(stated, gain)
    )
    light = np.asarray(photograph) * np.float32(gain)
    return replace(photograph, rgb=light, exposure=scaled, code_step=photograph.code_step * gain)


def as_bracket(paths: Sequence[Path]) -> list[Path]:
    """Each file once, in name order. An error if the names alone show that they are no bracket."""
    files = list({os.path.realpath(path): path for path in in_name_order(paths)}.values())
    _check_count(len(files))
    if len({path.suffix.lower() in RAW_SUFFIXES for path in files}) > 1:
        raise InputError(_MIXED)
    return files


def in_name_order(paths: Sequence[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (path.name, os.path.realpath(path)))


def find_frame(wanted: Path, frames: Sequence[Path]) -> Path:
    """The one of `frames` that `wanted` names, by its path or by its name alone."""
    same = [each for each in frames if os.path.realpath(each) == os.path.realpath(wanted)]
    same = same or [each for each in frames if each.name == str(wanted)]
    if len(same) != 1:
        raise InputError(f"the reference must be one of the frames, and {wanted} is not")
    return same[0]


def _checked_sources(frames: Iterable[Source]) -> list[Source]:
    is_one_image = getattr(frames, "shape", ())[2:] in [(3,), (4,)] or hasattr(frames, "read")
    if is_one_image or isinstance(frames, str | bytes) or not isinstance(frames, Iterable):
        raise InputError("expected a list of frames, not one path or image")
    sources = [Path(each) if isinstance(each, str | PathLike) else each for each in frames]
    if all(isinstance(each, Path) for each in sources):
        return [*as_bracket(cast(list[Path], sources))]
    _check_count(len(sources))
    return [*sources]


def _check_count(frames: int) -> None:
    if frames < 2:
        raise InputError("a bracket needs at least two different frames")
    if frames > MOST_FRAMES:
        raise InputError(
            f"a bracket is limited to {MOST_FRAMES} frames, not {frames}; "
            "to merge a whole shoot, give its folder"
        )


def _index_of(wanted: Source, sources: Sequence[Source]) -> int:
    if isinstance(wanted, str | PathLike):
        wanted = find_frame(Path(wanted), [each for each in sources if isinstance(each, Path)])
    for index, source in enumerate(sources):
        if source is wanted:
            return index
    raise InputError("the reference must be one of the frames; reference_frame takes a number")


def _name(source: Source, number: int) -> str:
    name = str(source) if isinstance(source, Path) else getattr(source, "name", None)
    return name if isinstance(name, str) else f"frame {number}"


@contextmanager
def _opened(
    source: Source, layer: str | None, colorspace: str | None, ocio: str | PathLike[str] | None
) -> Iterator[AnyScene]:
    if isinstance(source, Path):
        limit = _STREAM_ABOVE_BYTES
        with opened_scene(source, layer, colorspace, ocio, stream_above=limit) as scene:
            yield scene
    elif hasattr(source, "read"):
        yield read(cast(BinaryIO, source), layer=layer, colorspace=colorspace, ocio=ocio)
    else:
        yield source if isinstance(source, Scene) else _array_scene(cast(ArrayLike, source))


def _array_scene(image: ArrayLike) -> Scene:
    """A scene from linear floats, or from the sRGB codes and straight alpha of a picture."""
    array = np.atleast_3d(as_array(image))
    if array.dtype in (np.uint8, np.uint16):
        array = array / np.float32(np.iinfo(array.dtype).max)
        array[..., :3] = srgb_to_linear(array[..., :3])
        if array.shape[2] == 4:
            array[..., :3] *= array[..., 3:]
    return as_scene(array)


def _frame(scene: AnyScene, name: str, held_bytes: int) -> Frame:
    """The scene as a frame, whose codes wait on the disk if they are over `held_bytes`."""
    rgb, stated = scene.rgb, scene.exposure
    if stated is not None and stated.rendition is not None:
        # A gain map differs from frame to frame, and is no part of the exposure.
        rgb, stated = stated.rendition, None
    alpha = None if scene.alpha is None else whole(scene.alpha)
    alpha = None if alpha is None or is_opaque(alpha) else alpha.astype(np.float16)
    exposure = Shot.of(scene.metadata.get("exif", b"")).exposure
    is_raw = stated is not None and stated.kind == "camera"
    frame = Frame.of(rgb, name, exposure, alpha=alpha, linear=is_raw)
    codes = np.asarray(frame.codes)
    if codes.nbytes > held_bytes and codes is not frame.preview:
        frame = replace(frame, codes=ArrayFile.of(codes))
    details = Scene(NO_DETAILS.rgb, alpha, scene.metadata, scene.panorama, stated)
    return replace(frame, details=details)


def _scene(merged: Merged) -> Scene:
    """The radiance in its final unit, with the reference frame's alpha and metadata."""
    radiance, reference, calibration, metered = merged
    details = reference.details
    stated = details.exposure if reference.linear else None
    white = stated.white if stated else float(calibration.light_at(1))
    gain, nits = 1.0, None
    if calibration.recorded is not None and reference.exposure is not None:
        known = stated_nits(details.metadata.get("exif", b""), raw=reference.linear)
        # A RAW file may correct the level that its EXIF implies.
        level = (stated and stated.nits) or nits_at(reference.exposure, raw=reference.linear)
        gain = level * reference.exposure / calibration.recorded / UNIT_NITS
        nits = None if known is None else UNIT_NITS
        radiance *= np.float32(gain)
    scales = (gain / calibration.exposures[:, 1]).tolist()
    sensor = _scaled_sensor(stated, scales[0]) if stated else None
    alpha = None if details.alpha is None else np.ascontiguousarray(details.alpha, np.float32)
    if alpha is not None:
        radiance[alpha == 0] = 0
    exposure = StatedExposure(
        "camera", white * scales[metered], nits, sensor=sensor, least_white=white * min(scales)
    )
    metadata = dict(details.metadata)
    if calibration.spacing_guessed:
        step = np.median(-np.diff(np.log2(scales)))
        metadata["notices"] = (
            *metadata.get("notices", ()),
            "neither EXIF nor the pixels tell how far apart the frames are; "
            f"guessed {step:.1f} stops, and --stops gives the true spacing",
        )
    return replace(details, rgb=radiance, alpha=alpha, metadata=metadata, exposure=exposure)


def _scaled_sensor(stated: StatedExposure, gain: float) -> Sensor | None:
    """The sensor, as it is for light that was multiplied by `gain`."""
    if stated.sensor is None or stated.sensor.clip is None:
        return stated.sensor
    return replace(stated.sensor, clip=stated.sensor.clip * gain)
