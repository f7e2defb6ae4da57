"""`tonewright merge`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tonewright.brackets.settings import MOST_FRAMES
from tonewright.cli.console import checking_usage, note, report_outcomes
from tonewright.cli.options import DEVICE, NO_EDITS, argument, option, output_option, with_settings
from tonewright.errors import InputError
from tonewright.jobs.settings import Settings

# A .pfm file has no room for the record of what made it.
_RADIANCE_SUFFIXES = (".exr", ".hdr", ".dng")
_shoot = partial(option, panel="Shoots")


@with_settings(Settings().flat())
def command(
    settings: Settings,
    given: set[str],
    inputs: list[Path] = argument(
        "One bracket's frames in any order, or the folder of a whole shoot.", metavar="FRAME..."
    ),
    output: str = output_option(
        ..., "A file, or a folder. EXR, HDR and DNG keep the radiance.", "--output", "-o"
    ),
    reference: list[Path] | None = option(
        None,
        "The frame whose viewpoint and moment to keep. Once for each bracket that needs it.",
        panel="Merging",
        metavar="FRAME",
    ),
    recursive: bool = _shoot(
        False, "Take subfolders too, as on a camera's card.", "--recursive", "-r"
    ),
    frames: int | None = _shoot(
        None, "Group by count: each bracket has N frames.", metavar="N", min=2, max=MOST_FRAMES
    ),
    match: Path | None = _shoot(
        None,
        "Expose every picture as this one, or as the bracket that holds this frame.",
        metavar="REFERENCE",
    ),
    jobs: int = _shoot(1, "Brackets at once. Each needs its own memory.", min=1, max=256),
    extension: str | None = output_option(
        None, "exr, hdr, dng, or any format of map. Default: jpg.", "--format"
    ),
    overwrite: bool = output_option(
        False, "Replace outputs made from other frames or settings.", "--overwrite"
    ),
    device: str = DEVICE,
    no_edits: bool = NO_EDITS,
) -> None:
    """Merge exposure brackets into HDR images or finished pictures."""
    from tonewright.image.strips import limit_threads, thread_count
    from tonewright.jobs.batch.outcomes import lock_to
    from tonewright.jobs.batch.workers import local_pool
    from tonewright.jobs.edits import SavedEdits
    from tonewright.jobs.merge.files import BracketMapper
    from tonewright.jobs.merge.shoot import find_brackets
    from tonewright.jobs.plan import names_a_file, report_leftovers
    from tonewright.jobs.replacement import Replacement

    with checking_usage():
        suffix = _checked_suffix(output, extension, settings, matching=bool(match))
        shoot = find_brackets(
            inputs,
            one_output=names_a_file(output),
            frames=frames,
            saved=None if no_edits else SavedEdits(),
            recursive=recursive,
            output=output,
        )
        planned = shoot.jobs(output, suffix, settings.name, reference or [])
        report_leftovers(planned, settings.name)
        matched = None if match is None else shoot.job_to_match(match, planned, suffix)
        protected = [*shoot.photographs, *(matched.files if matched else ())]
        at_once = max(1, min(jobs, len(planned)))
        limit_threads(-(-thread_count() // at_once))
        merger = BracketMapper(settings, Replacement(protected, overwrite=overwrite), device)
        if matched:
            merger.check_lockable()
            merger.matching = True

    if not no_edits:
        planned, matched = shoot.with_edits(planned, matched, settings, given)
    planned = shoot.matchable(planned, matched) if matched else planned
    lock = lock_to(matched, merger) if matched and planned else None

    def outcomes() -> Iterator:
        results = workers(BracketMapper.map_file, [(job, lock) for job in planned])
        for job, result in zip(planned, results, strict=True):
            if result is True and set(job.files) != set(inputs):
                names = ", ".join(file.name for file in job.files)
                note(f"{job.target}: from {names}{'' if job.frames else ', in no bracket'}")
            yield job, result

    if len(planned) > 1:
        merger.unload()
    with local_pool(merger, at_once, len(planned)) as workers:
        report_outcomes("Merging", outcomes(), len(planned), shoot.problems)


def _checked_suffix(output: str, extension: str | None, settings: Settings, matching: bool) -> str:
    """The suffix that `-o` and `--format` agree on, once the options are found to suit it."""
    from tonewright.io.read.reader import check_colorspace
    from tonewright.jobs.convert import check_output
    from tonewright.jobs.merge.files import RADIANCE_SETTINGS
    from tonewright.jobs.plan import names_a_file, output_suffix

    asked = {Path(output).suffix.lower()} if names_a_file(output) else set()
    asked |= {"." + extension.lower().lstrip(".")} if extension else set()
    if asked.isdisjoint(_RADIANCE_SUFFIXES):
        suffix = output_suffix(output, extension, settings.depth, lut=True)
        check_output(suffix, settings)
        return suffix
    if len(asked) > 1:
        raise InputError(f"--format {extension} does not match the output's name, {output}")
    check_colorspace(settings.colorspace, settings.ocio)
    # --view sets the operator, which the user then did not name.
    harmless = {*RADIANCE_SETTINGS, "quality", "name", *(["operator"] if settings.view else [])}
    for name in sorted({*settings.changed(), *(["match"] if matching else [])} - harmless):
        flag = "--" + name.replace("_", "-")
        raise InputError(f"{flag} is for pictures; {asked.pop()} keeps the radiance")
    return asked.pop()
