"""Saved edits, as the commands and the studio read and write them."""

import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from tonewright.errors import FileError, InputError
from tonewright.image.development import AUTO
from tonewright.jobs.notices import notice
from tonewright.jobs.plan import Job
from tonewright.jobs.settings import Settings
from tonewright.jobs.sidecar import Edit, Sidecar, as_edit
from tonewright.jobs.sidecar_folder import Doubt, SidecarFolder
from tonewright.operators.diffusion.model_file import COMPACT
from tonewright.operators.registry import OPERATORS
from tonewright.tone.look import is_look

_LONGEST_MODEL_HEADER = 100_000_000
_FILES_REMEMBERED = 1 << 16


def _with_edit(settings: Settings, given: Collection[str], edit: Edit) -> Settings:
    """The edit over `settings`, except for those that are `given` on the command line."""
    left_out = set(given)
    edited_with = edit.get("operator", Settings.operator)
    if "operator" in given and settings.operator != edited_with:
        # A look suits any operator. A model and these options belong to one.
        left_out.update(OPERATORS[edited_with].options)
        left_out.update(["model"] if "model" in edit and not is_look(edit["model"]) else [])
    values = {name: value for name, value in edit.items() if name not in left_out}
    # `auto` would add its turn to one made by hand, and so tilt a level picture again.
    if settings.geometry.perspective == AUTO and "straighten" in values:
        values["perspective"] = edit.get("perspective", 0.0)
    if "model" in values:
        refuse_download(values["model"])
    return Settings.of(**settings.flat() | values)


def refuse_download(model: Path) -> None:
    """Raise if opening this model would fetch its base. A saved edit may be a stranger's."""
    if not os.path.isfile(model):  # noqa: PTH113 - never raises
        return
    try:
        with model.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length) if length <= _LONGEST_MODEL_HEADER else b"")
        base = json.loads(header["__metadata__"]["tonewright-diffusion"])["design"]["base"]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return
    if base == COMPACT or os.path.isdir(str(base)):  # noqa: PTH112 - never raises
        return
    with suppress(ImportError, ValueError):
        from huggingface_hub import try_to_load_from_cache

        if isinstance(
            try_to_load_from_cache(base, "unet/diffusion_pytorch_model.safetensors"), str
        ):
            return
    raise FileError(
        model, f"a saved edit names this model, which would download {base}; --model allows that"
    )


class SavedEdits:
    """The edits as they are now, each folder listed once. `files` is a picture or a bracket."""

    def __init__(self) -> None:
        remember = lru_cache(_FILES_REMEMBERED)(lambda _version, read, *paths: read(*paths))
        self._folder_edits = cache(lambda folder: SidecarFolder(folder, remember))
        self._real = cache(lambda folder: Path(os.path.realpath(folder)))
        self._asked: dict[tuple[Path, ...], bool] = {}
        """For what `settings_for` was asked about, whether an edit changed its settings."""

    def refresh(self) -> None:
        """List the folders again. Only the files that have changed are read again."""
        self._folder_edits.cache_clear()
        self._real.cache_clear()

    def settings_for(
        self, files: Sequence[Path], settings: Settings, given: Collection[str] = ()
    ) -> Settings:
        """The settings with the saved edit. A FileError if its sidecar is damaged or newer."""
        try:
            sidecar = self.sidecar_of(files)
        except FileError as error:
            path, cause = error.args
            raise FileError(path, f"{cause}; --no-edits leaves it out") from error
        edited = settings if sidecar is None else _with_edit(settings, given, sidecar.edit)
        self._asked[tuple(files)] = edited != settings
        return edited

    def remarks(self) -> Iterator[str]:
        """Lines for the user about the edits that `settings_for` has used, and those in doubt."""
        if used := [files for files, is_edited in self._asked.items() if is_edited]:
            which = used[0][0] if len(used) == 1 else f"{len(used)} of {len(self._asked)} pictures"
            rewritten = sum(map(self.is_rewritten, used))
            aside = f" ({rewritten} changed since being edited)" if rewritten else ""
            yield f"using the studio's saved edits for {which}{aside}; --no-edits leaves them out"
        for files in self._asked:
            for doubt in self.doubts(files):
                yield f"{files[0].parent / doubt.name}: {doubt.reason}; the studio can settle it"

    def sidecar_of(self, files: Sequence[Path]) -> Sidecar | None:
        if len({self._real(file.parent) for file in files}) > 1:
            return None
        return self._in(files[0].parent).sidecar_of(_names(files))

    def is_rewritten(self, files: Sequence[Path]) -> bool:
        """Whether their edit was saved for an earlier version of these files."""
        return self._in(files[0].parent).is_rewritten(_names(files))

    def doubts(self, files: Sequence[Path]) -> list[Doubt]:
        """The edits that may be meant for these files, and are not used for them."""
        with suppress(FileError):
            return self._in(files[0].parent).doubts(_names(files))
        return []

    def brackets(self, folder: Path) -> list[list[Path]]:
        """The brackets that the user made in the folder, each in name order."""
        return [[folder / name for name in names] for names in self._in(folder).brackets()]

    def is_split(self, frames: Sequence[Path]) -> bool:
        with suppress(FileError):
            return (sidecar := self.sidecar_of(frames)) is not None and sidecar.split
        return False

    def unreadable(self, folder: Path) -> list[FileError]:
        """Why each of the folder's damaged or newer sidecars cannot be read."""
        return list(self._in(folder).unreadable())

    def save(self, files: Sequence[Path], edit: Mapping[str, Any], *, split: bool = False) -> None:
        """Save the edit; several files become a bracket. A damaged or newer sidecar is an error."""
        checked = as_edit(edit)
        wanted = checked if checked or len(files) > 1 else None
        self._in(files[0].parent).save(_names(files), wanted, split)

    def forget(self, files: Sequence[Path]) -> None:
        """Remove their edit, and that they were merged or split."""
        self._in(files[0].parent).save(_names(files), None, len(files) > 1)

    def follow(self, files: Sequence[Path]) -> None:
        """Record a new name or content in the sidecar, so that the other may change later too."""
        with suppress(FileError):
            self._in(files[0].parent).follow(_names(files))

    def _in(self, folder: Path) -> SidecarFolder:
        return self._folder_edits(self._real(folder))


def with_saved_edits(
    jobs: Sequence[Job], settings: Settings, given: Collection[str]
) -> tuple[list[Job], list[FileError]]:
    """Give each job its saved edit. One whose edit cannot be used is left out, with an error."""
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
    """Give all jobs one network, so that they can share a metering. Their looks may differ."""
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


def _names(files: Sequence[Path]) -> list[str]:
    return sorted(file.name for file in files)
