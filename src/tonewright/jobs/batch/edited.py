"""Give each job of a batch the edit that the studio saved for its picture."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from tonewright.errors import FileError, InputError
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.notices import notice
from tonewright.jobs.plan import Job
from tonewright.jobs.settings import Settings
from tonewright.operators.registry import OPERATORS
from tonewright.tone.look import is_look


def with_saved_edits(
    jobs: Sequence[Job], settings: Settings, given: Collection[str]
) -> tuple[list[Job], list[FileError]]:
    """The settings that are `given` win. A picture whose edit cannot be used is left out."""
    saved, edited, problems = SavedEdits(), [], []
    for job in jobs:
        try:
            edited.append(replace(job, settings=saved.settings_for([job.source], settings, given)))
        except FileError as error:
            problems.append(error)
        except InputError as error:
            problems.append(FileError(job.source, f"its saved edit does not fit: {error}"))
    for line in saved.remarks():
        notice(line)
    return edited, problems


def with_one_operator(jobs: Sequence[Job], settings: Settings) -> list[Job]:
    """Images can share a metering only if one network makes it. Their looks may still differ."""
    edits = [job.settings or settings for job in jobs]
    agreed = len({(each.operator, _trained_model(each)) for each in edits}) <= 1
    if agreed and not any(OPERATORS[each.operator].slow or each.full_size for each in edits):
        return list(jobs)
    notice(f"the saved edits name no one operator that all can share; using {settings.operator}")

    def shared(own: Settings) -> Settings:
        model = settings.model if _trained_model(own) else own.model
        common = {name: getattr(settings, name) for name in ("steps", "seed", "full_size", "view")}
        ocio = settings.ocio if settings.view else own.input_ocio
        return replace(own, operator=settings.operator, ocio=ocio, model=model, **common)

    return [replace(job, settings=shared(own)) for job, own in zip(jobs, edits, strict=True)]


def _trained_model(settings: Settings) -> Path | None:
    return None if settings.model is None or is_look(settings.model) else settings.model
