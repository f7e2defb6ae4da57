"""From one source to one finished picture file."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tonewright.brackets.grouping import Shot
from tonewright.errors import FileError, InputError, within_memory
from tonewright.image.development import AUTO, Geometry
from tonewright.image.panorama import settle_panorama
from tonewright.image.quantise import Colour
from tonewright.image.reframe import levelled
from tonewright.image.rows import Rows, whole
from tonewright.image.scene import AnyScene, Scene, StreamedScene
from tonewright.image.strips import reporting
from tonewright.io.checksum import digest
from tonewright.io.colorspace.primaries import from_rec709
from tonewright.io.metadata import exif
from tonewright.io.read.reader import check_colorspace, colorspace_digest, opened_scene, read_exif
from tonewright.io.write import ALPHA_SUFFIXES, LUT_SUFFIX
from tonewright.io.write.pixels import BLACK, parse_colour
from tonewright.io.write.record import Record
from tonewright.io.write.writer import check_options
from tonewright.jobs.notices import METERED_REMARK, notice
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Claim, Replacement
from tonewright.jobs.settings import Settings
from tonewright.operators.base import Locked, Operator, lockable, tileable, untrimmed
from tonewright.operators.registry import VIEW, load_operator, operator_files
from tonewright.pipeline import picture_rows, prepare
from tonewright.progress import READING, report
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced, reduce, settle_and_reduce
from tonewright.tone.spec import SIDE_MULTIPLE, OperatorSpec

if TYPE_CHECKING:
    from tonewright.jobs.sequence.timeline import Survey

# A file whose light would take more memory than this is streamed.
STREAM_ABOVE_BYTES = 600_000_000


class Lock(NamedTuple):
    """What a picture takes from other images, in a sequence or with --match."""

    recorded: dict[str, str]
    """Names those images in the picture's record."""
    metering: Metering | None = None
    panorama: bool | None = None
    level: Geometry | None = None
    """Its angles stand in for `--perspective auto`, so that frames do not wobble."""

    def onto(self, settings: Settings) -> Settings:
        if self.panorama is not None:
            settings = replace(settings, panorama=self.panorama)
        if self.level is None or settings.geometry.perspective != AUTO:
            return settings
        turn, tilt = self.level.straighten, self.level.perspective
        geometry = replace(settings.geometry, straighten=turn, perspective=tilt)
        return replace(settings, geometry=geometry)


class Mapper:
    """Holds the settings, the loaded operator and the replacement rules for one command.

    A copy that is sent to a worker loads the operator again.
    """

    def __init__(
        self,
        settings: Settings,
        replacement: Replacement,
        device: str = "auto",
        *,
        hashing: Mapping[Path, Future[str]] | None = None,
    ) -> None:
        """`hashing` has the digests of sources that are already under way."""
        self.settings, self.replacement, self.device = settings, replacement, device
        self._loaded: dict[object, Operator] = {}
        self._digests: dict[object, dict[str, str]] = {}
        self._hashing = dict(hashing or {})
        # Choices that cannot work are refused at once. The default loads while a file is decoded.
        if _operator_key(settings) != _operator_key(Settings()) or device != "auto":
            self.operator_for(settings)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}, "_digests": {}, "_hashing": {}}

    def load(self, job: Job) -> Path | Scene:
        """What the job's picture is made from. A file is given as a path, still unread."""
        return job.source

    def map_file(self, job: Job, lock: Lock | None = None) -> bool:
        """Write the job's target. False if that was already done."""
        settings = job.settings or self.settings
        with _blaming(job.source):
            record = self.record_for(job.source, self.source_digest(job), settings, lock)
            if (claim := self.replacement.claim(job.target, record, named=job.named)) is None:
                return False
            settings = lock.onto(settings) if lock else settings
            is_lut = job.target.suffix.lower() == LUT_SUFFIX
            with self._opened(job, settings, develop=not is_lut) as scene:
                operator = self.operator_for(settings)
                if lock is not None and lock.metering is not None:
                    operator = Locked(lockable(operator), lock.metering)
                name = job.target if job.frames else job.source
                return _render(scene, name, claim, operator, settings)

    def operator_for(self, settings: Settings) -> Operator:
        """Load the operator. Only the latest is kept, since saved edits may name many models."""
        key = _operator_key(settings)
        if (operator := self._loaded.get(key)) is None:
            name, model, steps, seed, view, ocio, full_size = key
            operator = load_operator(
                name, model, steps=steps, seed=seed, device=self.device, view=view, ocio=ocio
            )
            if full_size:
                tileable(operator)
            self._loaded = {key: operator}
        return operator

    def unload(self) -> None:
        """Free the operator's memory while workers do the work."""
        self._loaded = {}

    def file_digests(self, settings: Settings) -> dict[str, str]:
        """What a record holds in place of the paths of the model and the colour config."""
        key = (settings.operator, settings.model, settings.view, settings.colorspace, settings.ocio)
        if key not in self._digests:
            files = operator_files(settings.operator, settings.model)
            config = colorspace_digest(settings.colorspace, settings.input_ocio)
            if settings.operator == VIEW:
                from tonewright.operators.view import find_view

                config += getattr(find_view(settings.view, settings.ocio), "digest", "")
            self._digests[key] = {"model": digest(files)[:16] if files else "", "ocio": config}
        return self._digests[key]

    def record_for(
        self, source: Path, source_digest: str, settings: Settings, lock: Lock | None = None
    ) -> Record:
        # Leaving defaults out keeps a record short, and valid when later releases add settings.
        chosen = {"operator": settings.operator} | settings.changed() | self.file_digests(settings)
        recorded = {key: value for key, value in chosen.items() if value != "" and key != "name"}
        recorded |= lock.recorded if lock else {}
        return Record(source_digest, recorded, "" if settings.strip_metadata else source.name)

    def check_lockable(self) -> None:
        """Refuse settings under which pictures cannot share a metering."""
        lockable(self.operator_for(self.settings))
        if self.settings.full_size:
            raise InputError("--full-size does not go with --sequence, --match or video")

    def source_digest(self, job: Job) -> str:
        early = self._hashing.pop(job.source, None)
        return early.result() if early else digest(job.files)

    def camera_exposure(self, job: Job) -> float | None:
        """The exposure that scales a raw file's light. None for a merge, whose unit is fixed."""
        tags = read_exif(job.source)
        is_ours = exif.text(exif.parse(tags), exif.SOFTWARE).startswith(exif.PROGRAM_NAME)
        return None if is_ours else Shot.of(tags).exposure

    def would_write(self, job: Job, source_digest: str, lock: Lock) -> bool:
        try:
            record = self.record_for(job.source, source_digest, job.settings or self.settings, lock)
            return self.replacement.claim(job.target, record, named=job.named) is not None
        except FileError:
            return False

    def level(self, job: Job) -> Geometry:
        """The job's geometry, with the angles that `--perspective auto` finds in its image."""
        settings = job.settings or self.settings
        with _blaming(job.source), self._opened(job, settings, develop=False) as scene:
            return levelled(scene, settings.geometry)

    def survey(self, job: Job, lock: Lock | None = None, meter: bool = True) -> "Survey | None":
        """Sketch and meter one image, for a sequence or for --match. None if it is all black."""
        from tonewright.jobs.sequence.change import sketch_of
        from tonewright.jobs.sequence.timeline import Survey

        settings = job.settings or self.settings
        settings = lock.onto(settings) if lock else settings
        with _blaming(job.source), self._opened(job, settings) as source:
            operator = lockable(self.operator_for(settings))
            _, scene = _first_pass(source, job.target.suffix, untrimmed(operator.spec), settings)
        if not scene.coverage.any():
            return None
        metering = operator.meter(scene) if meter else None
        return Survey(metering, sketch_of(scene), scene.wraps, scene.luminance.shape)

    @contextmanager
    def _opened(self, job: Job, settings: Settings, *, develop: bool = True) -> Iterator[AnyScene]:
        """The job's scene. The operator and the compiler load while its file is decoded.

        It is developed here, so that the pixels as read are freed before the operator runs.
        """
        if isinstance(source := self.load(job), Scene):
            yield _developed(source, settings) if develop else source
            return
        # A field of the image's own size is larger than the image, so streaming would save nothing.
        limit = None if settings.full_size else STREAM_ABOVE_BYTES
        reading = settings.layer, settings.colorspace, settings.input_ocio
        with ExitStack() as files:
            with ThreadPoolExecutor(1) as helper:
                helper.submit(_compile_kernels, halves=source.suffix.lower() == ".exr")
                # An error in it is raised again when the operator is asked for.
                helper.submit(self.operator_for, settings)
                report(READING, 0, 0)
                scene = files.enter_context(opened_scene(source, *reading, stream_above=limit))
                report("", 0, 0)
            if job.gain != 1:
                scene = _scaled(scene, job.gain)
            if develop:
                scene = _developed(scene, settings)
            yield scene


def check_output(suffix: str, settings: Settings) -> None:
    """Refuse, before any work, settings that a picture with this suffix cannot follow."""
    check_options(suffix, settings.gain_map, settings.max_bytes)
    backdrop(suffix, settings)
    check_colorspace(settings.colorspace, settings.input_ocio)


def backdrop(suffix: str, settings: Settings) -> Colour | None:
    """What lies behind alpha in such a file, or None if the file keeps its alpha."""
    if settings.background is not None:
        return parse_colour(settings.background, settings.gamut)
    return None if suffix.lower() in ALPHA_SUFFIXES else BLACK


def _scaled(scene: AnyScene, gain: float) -> AnyScene:
    light, factor = scene.rgb, np.float32(gain)
    rows = Rows(light.shape, factor.dtype, lambda strip: light[strip] * factor)
    return replace(scene, rgb=whole(rows)) if isinstance(scene, Scene) else replace(scene, rgb=rows)


def _operator_key(settings: Settings) -> tuple[Any, ...]:
    """The settings that decide which operator is loaded."""
    ocio = settings.ocio if settings.operator == VIEW else None
    chosen = settings.operator, settings.model, settings.steps, settings.seed
    return *chosen, settings.view, ocio, settings.full_size


@contextmanager
def _blaming(source: Path) -> Iterator[None]:
    """Report a setting that does not suit one file, as from its saved edit, as its error."""
    try:
        with within_memory(source):
            yield
    except InputError as error:
        raise FileError(source, error) from error


@cache
def _compile_kernels(*, halves: bool) -> None:
    """Reduce a tiny scene, which loads the compiler."""
    tiny = Scene(np.ones((SIDE_MULTIPLE, SIDE_MULTIPLE, 3), np.float16 if halves else np.float32))
    reduce(tiny, OperatorSpec(SIDE_MULTIPLE, compression="robust"))


def _developed(scene: AnyScene, settings: Settings) -> AnyScene:
    """The scene, balanced, denoised and framed as the settings say."""
    development, geometry = settings.development, settings.geometry
    is_camera = scene.exposure is not None and scene.exposure.kind == "camera"
    needs_copy = is_camera or development.denoise or geometry != Geometry() or settings.full_size
    if isinstance(scene, Scene) and development.is_rebalanced and not needs_copy:
        # Balancing each strip as it is read is quicker than keeping a balanced copy.
        scene = scene.streamed()
    return prepare(scene, settings.metering, development, geometry, settings.preset)


def _first_pass(
    scene: AnyScene, suffix: str, spec: OperatorSpec, settings: Settings
) -> tuple[AnyScene, Reduced]:
    """Reduce a developed scene to what the operator is shown."""
    over_black = backdrop(suffix, settings) == BLACK
    if isinstance(scene, StreamedScene):
        with reporting("Measuring"):
            return settle_and_reduce(scene, spec, panorama=settings.panorama, over_black=over_black)
    scene = settle_panorama(scene, settings.panorama)
    return scene, reduce(scene, spec, full_size=settings.full_size, over_black=over_black)


def _render(
    source: AnyScene, name: Path, claim: Claim, operator: Operator, settings: Settings
) -> bool:
    """Write the claimed file. False if another run made it first. `name` is for notices."""
    suffix = claim.target.suffix.lower()
    for text in source.metadata.get("notices", ()):
        notice(f"{name}: {text}")
    # A LUT also needs the scene as it was read.
    scene = _developed(source, settings) if suffix == LUT_SUFFIX else source
    scene, reduced = _first_pass(scene, suffix, operator.spec, settings)
    field = tileable(operator).unlifted(reduced) if settings.full_size else operator(reduced)
    is_metered = settings.metering == "auto" and not (settings.preset or field.view)
    if is_metered and source.metadata.get("maybe_render") and not scene.panorama:
        notice(f"{name}: {METERED_REMARK}")
    if suffix == LUT_SUFFIX:
        from tonewright.jobs.lut import write_lut

        return write_lut(claim, source, scene, field, settings)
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
