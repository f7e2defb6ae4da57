"""`tonewright merge`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tonewright.brackets.settings import MOST_FRAMES
from tonewright.cli.console import checking_usage, note
from tonewright.cli.jobs import report_outcomes
from tonewright.cli.options import NoEdits, with_settings
from tonewright.errors import InputError
from tonewright.jobs.settings import Settings

if TYPE_CHECKING:
    from tonewright.jobs.batch.outcomes import Outcome

# A .pfm file has no room for the record of what made it.
_RADIANCE_SUFFIXES = (".exr", ".hdr", ".dng")


def _option(panel: str, text: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **details)


_merging, _output, _shoot = (partial(_option, each) for each in ("Merging", "Output", "Shoots"))


@partial(with_settings, merging=True)
def merge_command(
    settings: Settings,
    given: frozenset[str],
    inputs: Annotated[
        list[Path],
        typer.Argument(
            help="One bracket's frames in any order, or the folder of a whole shoot.",
            metavar="FRAME...",
            readable=False,
        ),
    ],
    output: Annotated[
        str, _output("A file, or a folder. EXR, HDR and DNG keep the radiance.", "--output", "-o")
    ],
    reference: Annotated[
        list[Path] | None,
        _merging(
            "The frame whose viewpoint and moment to keep. Once for each bracket that needs it.",
            metavar="FRAME",
            readable=False,
        ),
    ] = None,
    recursive: Annotated[
        bool, _shoot("Take subfolders too, as on a camera's card.", "--recursive", "-r")
    ] = False,
    frames: Annotated[
        int | None,
        _shoot("Group by count: each bracket has N frames.", metavar="N", min=2, max=MOST_FRAMES),
    ] = None,
    match: Annotated[
        Path | None,
        _shoot(
            "Expose every picture as this one, or as the bracket that holds this frame.",
            metavar="REFERENCE",
            readable=False,
        ),
    ] = None,
    jobs: Annotated[
        int, _shoot("Brackets at once. Each needs its own memory.", min=1, max=256)
    ] = 1,
    extension: Annotated[
        str | None, _output("exr, hdr, dng, or any format of map. Default: jpg.", "--format")
    ] = None,
    overwrite: Annotated[
        bool, _output("Replace outputs made from other frames or settings.", "--overwrite")
    ] = False,
    device: Annotated[str, typer.Option(help="For the networks: auto, cpu or cuda.")] = "auto",
    no_edits: NoEdits = False,
) -> None:
    """Merge exposure brackets into HDR images or finished pictures."""
    from tonewright.image.strips import limit_threads, thread_count
    from tonewright.jobs.batch.outcomes import lock_to
    from tonewright.jobs.batch.workers import local_pool
    from tonewright.jobs.edits import SavedEdits
    from tonewright.jobs.merge.files import BracketMapper
    from tonewright.jobs.merge.shoot import find_brackets
    from tonewright.jobs.notices import noticing
    from tonewright.jobs.plan import names_a_file, report_leftovers
    from tonewright.jobs.replacement import Replacement

    with checking_usage(), noticing(note):
        suffix = _checked_suffix(output, extension, settings, ["match"] if match else [])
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
        merger = BracketMapper(
            settings, Replacement(protected, overwrite=overwrite), device.lower()
        )
        if matched:
            merger.check_lockable()
            merger.matching = True

    with noticing(note):
        if not no_edits:
            planned, matched = shoot.with_edits(planned, matched, settings, given)
        planned = shoot.matchable(planned, matched) if matched else planned
        lock = lock_to(matched, merger) if matched and planned else None

    def outcomes() -> Iterator["Outcome"]:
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


def _checked_suffix(
    output: str, extension: str | None, settings: Settings, for_pictures: Sequence[str]
) -> str:
    """The outputs' suffix, once the settings, and these other options, are found to suit it."""
    from tonewright.io.read.reader import check_colorspace
    from tonewright.jobs.convert import check_output
    from tonewright.jobs.merge.files import RADIANCE_SETTINGS
    from tonewright.jobs.plan import names_a_file, output_suffix

    if suffix := _radiance_suffix(output if names_a_file(output) else None, extension):
        check_colorspace(settings.colorspace, settings.ocio)
        changed = {*settings.changed(), *for_pictures}
        if unused := sorted(changed - RADIANCE_SETTINGS - {"quality", "name"}):
            flag = "--" + unused[0].replace("_", "-")
            raise InputError(f"{flag} is for pictures; {suffix} keeps the radiance")
        return suffix
    suffix = output_suffix(output, extension, settings.depth, lut=True)
    check_output(suffix, settings)
    return suffix


def _radiance_suffix(file: str | None, extension: str | None) -> str | None:
    """The suffix that `-o` and `--format` agree on, or None if neither asks for radiance."""
    asked = {Path(file).suffix.lower()} if file else set()
    asked |= {"." + extension.lower().lstrip(".")} if extension else set()
    if asked.isdisjoint(_RADIANCE_SUFFIXES):
        return None
    if len(asked) > 1:
        raise InputError(f"--format {extension} does not match the output's name, {file}")
    return asked.pop()
