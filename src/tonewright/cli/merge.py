"""`tonewright merge`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tonewright.cli.console import checking_usage, note
from tonewright.cli.jobs import report_outcomes
from tonewright.cli.options import NoEdits, with_settings
from tonewright.errors import FileError, InputError
from tonewright.jobs.settings import Settings

if TYPE_CHECKING:
    from tonewright.jobs.batch.outcomes import Outcome

# A .pfm file has no room for the record of what made it.
_RADIANCE_SUFFIXES = (".exr", ".hdr", ".dng")


def _merging(text: str, **details: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Merging", **details)


def _output(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Output")


@with_settings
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
    align: Annotated[bool, _merging("Undo the camera's movement.")] = True,
    deghost: Annotated[bool, _merging("Take what moved from one frame.")] = True,
    deghost_strength: Annotated[
        float, _merging("Higher counts fainter changes as movement. From 0 to 4.")
    ] = 1.0,
    reference: Annotated[
        list[Path] | None,
        _merging(
            "The frame whose viewpoint and moment to keep. Once for each bracket that needs it.",
            metavar="FRAME",
            readable=False,
        ),
    ] = None,
    frames: Annotated[
        int | None,
        _merging("Group by count: each bracket has N frames.", metavar="N", min=2, max=32),
    ] = None,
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
    from tonewright.brackets.settings import Merging
    from tonewright.jobs.batch.workers import local_pool
    from tonewright.jobs.edits import SavedEdits
    from tonewright.jobs.merge.files import BracketJob, BracketMapper
    from tonewright.jobs.merge.shoot import find_brackets, references_of
    from tonewright.jobs.plan import names_a_file, plan
    from tonewright.jobs.replacement import Replacement

    with checking_usage():
        Merging(deghost_strength=deghost_strength)
        one_output, saved = names_a_file(output), None if no_edits else SavedEdits()
        suffix = _checked_suffix(output, extension, settings)
        shoot = find_brackets(inputs, one_output=one_output, frames=frames, saved=saved)
        if one_output and len(shoot.brackets) > 1:
            raise InputError(
                f"there are {len(shoot.brackets)} brackets, so -o must be a folder, not {output}"
            )
        references = references_of(shoot.brackets, reference or [])
        planned = plan([bracket[0] for bracket in shoot.brackets], output, suffix)
        merger = BracketMapper(
            settings,
            Replacement(shoot.photographs, overwrite=overwrite),
            device,
            align=align,
            deghost=deghost,
            deghost_strength=deghost_strength,
        )

    jobs, is_edited = [], suffix not in _RADIANCE_SUFFIXES
    for job, bracket, chosen in zip(planned, shoot.brackets, references, strict=True):
        try:
            own = saved.settings_for(bracket, settings, given) if saved and is_edited else None
            jobs.append(BracketJob(job.source, job.target, job.named, own, tuple(bracket), chosen))
        except FileError as error:
            if error.args[0] not in {problem.args[0] for problem in shoot.problems}:
                shoot.problems.append(error)
    for single in shoot.singles:
        note(f"{single}: in no bracket, left out")

    def outcomes() -> Iterator["Outcome"]:
        results = workers(BracketMapper.merge_job, [(job,) for job in jobs])
        for job, result in zip(jobs, results, strict=True):
            if result is True and set(job.frames) != set(inputs):
                note(f"{job.target}: from {', '.join(frame.name for frame in job.frames)}")
            yield job, result

    with local_pool(merger, 1, len(jobs)) as workers:
        report_outcomes("Merging", outcomes(), len(jobs), shoot.problems)


def _checked_suffix(output: str, extension: str | None, settings: Settings) -> str:
    """The outputs' suffix, once the settings are found to suit it."""
    from tonewright.io.read.reader import check_colorspace
    from tonewright.io.write.writer import check_gain_map
    from tonewright.jobs.convert import backdrop
    from tonewright.jobs.merge.files import RADIANCE_SETTINGS
    from tonewright.jobs.plan import names_a_file, output_suffix

    check_colorspace(settings.colorspace, settings.ocio)
    if suffix := _radiance_suffix(output if names_a_file(output) else None, extension):
        if unused := sorted(settings.changed().keys() - RADIANCE_SETTINGS - {"quality"}):
            flag = "--" + unused[0].replace("_", "-")
            raise InputError(f"{flag} is for pictures; {suffix} keeps the radiance")
        return suffix
    suffix = output_suffix(output, extension, settings.depth, lut=True)
    check_gain_map(suffix, settings.gain_map)
    backdrop(suffix, settings)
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
