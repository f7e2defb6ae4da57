"""From one file, or one loaded scene, to one finished picture file."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from tonewright.image.backdrop import Colour
from tonewright.image.geometry import Geometry
from tonewright.image.panorama import settle_panorama
from tonewright.image.reframe import levelled
from tonewright.image.scene import AnyScene, Scene, StreamedScene
from tonewright.image.strips import reporting
from tonewright.io.colorspace.gamuts import from_rec709
from tonewright.io.read.reader import check_colorspace, opened_scene
from tonewright.io.write import cube
from tonewright.io.write.background import BLACK, parse_colour
from tonewright.io.write.writer import ALPHA_SUFFIXES, check_gain_map, check_max_bytes
from tonewright.jobs.lut import write_lut
from tonewright.jobs.notices import METERED_REMARK, notice
from tonewright.jobs.replacement import Claim
from tonewright.jobs.settings import Settings
from tonewright.operators.base import Operator, tileable
from tonewright.pipeline import picture_rows, prepare
from tonewright.progress import READING, report
from tonewright.tone.reduce import Reduced, reduce
from tonewright.tone.spec import SIDE_MULTIPLE, OperatorSpec
from tonewright.tone.streaming import settle_and_reduce

# A file whose light would take more memory than this is streamed.
STREAM_ABOVE_BYTES = 600_000_000


def convert(source: Path | Scene, claim: Claim, operator: Operator, settings: Settings) -> bool:
    """Render the source into the claimed file. False if another run made the same one first."""
    suffix = claim.target.suffix.lower()
    run = tileable(operator).unlifted if settings.full_size else operator
    with _opened(source, settings) as as_read:
        for text in as_read.metadata.get("notices", ()):
            notice(f"{source if isinstance(source, Path) else claim.target}: {text}")
        scene, reduced = _first_pass(as_read, suffix, operator.spec, settings)
        field = run(reduced)
        is_metered = settings.metering == "auto" and not (settings.preset or field.view)
        if is_metered and as_read.metadata.get("maybe_render") and not scene.panorama:
            notice(f"{source}: {METERED_REMARK}")
        if suffix == cube.SUFFIX:
            return write_lut(claim, as_read, scene, field, settings)
        with reporting("Rendering" if isinstance(scene, StreamedScene) else None):
            behind = backdrop(suffix, settings)
            picture = picture_rows(
                scene,
                field,
                settings.controls,
                size=settings.size,
                dtype=np.dtype(f"uint{settings.depth}"),
                keep_alpha=behind != BLACK,
                primaries=from_rec709(settings.gamut),
                background=behind,
            )
            return claim.write(picture, source=scene, **settings.write_options())


def check_output(suffix: str, settings: Settings) -> None:
    """Refuse, before any work, settings that a picture with this suffix cannot follow."""
    check_gain_map(suffix, settings.gain_map)
    check_max_bytes(suffix, settings.max_bytes)
    backdrop(suffix, settings)
    check_colorspace(settings.colorspace, settings.input_ocio)


def backdrop(suffix: str, settings: Settings) -> Colour | None:
    """What lies behind alpha in such a file, or None if the file keeps its alpha."""
    if settings.background is not None:
        return parse_colour(settings.background, settings.gamut)
    return None if suffix.lower() in ALPHA_SUFFIXES else BLACK


def reduce_file(
    source: Path | Scene, suffix: str, spec: OperatorSpec, settings: Settings
) -> Reduced:
    """What `convert` would show the operator for a target with this suffix."""
    with _opened(source, settings) as scene:
        return _first_pass(scene, suffix, spec, settings)[1]


def level_file(source: Path | Scene, settings: Settings) -> Geometry:
    """The settings' geometry, with the numbers that `--perspective auto` finds in this image."""
    with _opened(source, settings) as scene:
        return levelled(scene, settings.geometry)


@contextmanager
def _opened(source: Path | Scene, settings: Settings) -> Iterator[AnyScene]:
    if isinstance(source, Scene):
        yield source
        return
    # A field of the image's own size is larger than the image, so streaming would save nothing.
    limit = None if settings.full_size else STREAM_ABOVE_BYTES
    with ThreadPoolExecutor(1) as helper:
        helper.submit(
            _compile_kernels, np.float16 if source.suffix.lower() == ".exr" else np.float32
        )
        report(READING, 0, 0)
        with opened_scene(
            source, settings.layer, settings.colorspace, settings.input_ocio, stream_above=limit
        ) as scene:
            report("", 0, 0)
            yield scene


@cache
def _compile_kernels(dtype: type) -> None:
    """Reduce a tiny scene, so that the compiler loads while the file is decoded."""
    tiny = Scene(np.ones((SIDE_MULTIPLE, SIDE_MULTIPLE, 3), dtype))
    reduce(tiny, OperatorSpec(SIDE_MULTIPLE, compression="robust"))


def _first_pass(
    scene: AnyScene, suffix: str, spec: OperatorSpec, settings: Settings
) -> tuple[AnyScene, Reduced]:
    over_black = backdrop(suffix, settings) == BLACK
    scene = prepare(
        scene, settings.metering, settings.development, settings.geometry, settings.preset
    )
    if isinstance(scene, StreamedScene):
        with reporting("Measuring"):
            return settle_and_reduce(scene, spec, panorama=settings.panorama, over_black=over_black)
    scene = settle_panorama(scene, settings.panorama)
    return scene, reduce(scene, spec, full_size=settings.full_size, over_black=over_black)
