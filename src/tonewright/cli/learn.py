"""`tonewright learn`."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from tonewright.cli.console import checking_usage, complain, note, print_path, showing_progress
from tonewright.cli.options import argument, option
from tonewright.errors import FileError, InputError
from tonewright.progress import listening

if TYPE_CHECKING:
    from tonewright.jobs.learn.material import Material


def command(
    folder: Path = argument(
        "20 or more ordinary photographs. Subfolders count.", metavar="PHOTO_FOLDER"
    ),
    output: str = option(
        ..., "The look's file, for `map --model LOOK`.", "--output", "-o", metavar="LOOK"
    ),
    hdr: Path | None = option(
        None,
        "HDR images like those that you will map, to join the package's own scenes.",
        metavar="FOLDER",
    ),
    overwrite: bool = option(False, "Replace an earlier look of this name.", "--overwrite"),
) -> None:
    """Learn a look from a folder of photographs, and draw a before and after sheet."""
    from tonewright.jobs.learn import material
    from tonewright.jobs.learn.fit import Rendition, fit_look
    from tonewright.jobs.learn.output import check_destination, save, sheet_path

    target = Path(output)
    with checking_usage():
        if output.endswith(("/", os.sep)) or os.path.isdir(target):  # noqa: PTH112 - never raises
            raise InputError(f"-o names the look's file, and {output or '.'} is a folder")
    check_destination(target)

    # Where no bar can show, each stage gets one line.
    announce = cache(lambda stage: note(f"{stage}..."))
    with listening(lambda stage, *_: announce(stage)), showing_progress() as counted:
        scenes = material.Material() if hdr is None else material.read_scenes(hdr)
        if hdr is not None:
            _summarise(hdr, scenes, "HDR images", "ordinary or tiny", fewest=1)
        photographs = material.read_photographs(folder)
        others = "RAW, HDR, blank or tiny"
        _summarise(folder, photographs, "photographs", others, material.FEWEST_PHOTOGRAPHS)
        all_scenes = material.with_shipped_scenes(scenes.items)
        renditions = list(map(Rendition.of, counted(all_scenes, "Mapping scenes", len(all_scenes))))
        look = fit_look(photographs.items, renditions)

    save(target, look, renditions, overwrite=overwrite)
    note(f"Learned: {look}")
    print_path(target)
    print_path(sheet_path(target))
    raise typer.Exit(1 if photographs.problems or scenes.problems else 0)


def _summarise(folder: Path, found: "Material", kind: str, others: str, fewest: int) -> None:
    """Say what the folder gave, and fail if that is too little."""
    for problem in found.problems:
        complain(problem)
    rest = {
        "unreadable": len(found.problems),
        f"left out as {others}": found.unsuitable,
        "more not needed": found.unopened,
    }
    remarks = "; ".join(f"{count} {what}" for what, count in rest.items() if count)
    remarks = remarks and f" ({remarks})"
    if (count := len(found.items)) < fewest:
        raise FileError(folder, f"too few {kind}: found {count}, need at least {fewest}{remarks}")
    note(f"{folder}: using {count} of its {kind}{remarks}")
