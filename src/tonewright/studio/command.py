"""The commands that write the same bytes as an export."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from tonewright.jobs.plan import gather, output_suffix
from tonewright.jobs.settings import Settings
from tonewright.studio.export_plan import PlannedExport, plain_target
from tonewright.studio.shell import command_line

Words = tuple[str | Path, ...]


def commands(exports: Sequence[PlannedExport], *, overwrite: bool) -> str:
    """One line for each bracket, and one for each group of pictures with equal settings."""
    # Every setting is spelled out, so that later edits cannot change what the command writes.
    ending = ["--no-edits", *(["--overwrite"] if overwrite else [])]
    lines: list[Words] = []
    groups: defaultdict[Words, list[Path]] = defaultdict(list)
    for export in exports:
        entry, options = export.entry, (*_options(export.settings), *ending)
        if entry.frames:
            frames = (frame.path for frame in entry.frames)
            lines.append(("merge", *frames, "-o", export.target, *options))
            continue
        renamed = export.target != plain_target(entry.path, export.folder, export.target.suffix)
        placing = ("-o", export.target) if renamed else _folder_and_format(export)
        groups[*placing, *options].append(entry.path)
    if folder := _whole_folder(exports):
        options = (*_folder_and_format(exports[0]), *_options(exports[0].settings), *ending)
        groups = defaultdict(list, {options: [folder]})
    lines += [("map", *inputs, *options) for options, inputs in groups.items()]
    return "\n".join(command_line(["tonewright", *words]) for words in lines)


def _whole_folder(exports: Sequence[PlannedExport]) -> Path | None:
    """The folder from which `map` would take just these pictures, if their settings are equal."""
    first = exports[0]
    if len(exports) < 2 or any(
        each.entry.uploaded or each.settings != first.settings for each in exports
    ):
        return None
    folder = first.entry.path.parent
    return folder if set(gather([folder])[0]) == {each.entry.path for each in exports} else None


def _folder_and_format(export: PlannedExport) -> Iterator[str | Path]:
    suffix = export.target.suffix
    if export.folder is not None:
        yield from ("-o", export.folder)
    if suffix != output_suffix(None, None, export.settings.depth):
        yield from ("--format", suffix[1:])


def _options(settings: Settings) -> Iterator[str | Path]:
    """An option has the name of its setting."""
    changed = settings.changed()
    for name in sorted(changed, key=lambda each: each not in ("operator", "model")):
        option, value = name.replace("_", "-"), changed[name]
        if name == "gain_map":
            yield "--gain-map"
            yield from () if value == "auto" else ("--headroom", _text(value))
        elif isinstance(value, bool):
            yield f"--{option}" if value else f"--no-{option}"
        else:
            yield from (f"--{option}", value if isinstance(value, Path) else _text(value))


def _text(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
