"""The commands that write the same bytes as an export, quoted for PowerShell, or bash and zsh."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tonewright.jobs.plan import gather, output_suffix
from tonewright.studio.exports import PlannedExport, plan_exports, targets_of
from tonewright.studio.library import Library
from tonewright.studio.messages import Export

Words = tuple[str | Path, ...]


def commands(library: Library, asked: Export) -> str:
    """One line for each bracket, and one for each group of pictures with equal settings."""
    exports, problems = plan_exports(asked, library)
    for problem in problems.values():
        raise problem
    groups: defaultdict[Words, list[PlannedExport]] = defaultdict(list)
    for export in exports:
        # Every setting is spelled out, so that later edits cannot change what the command writes.
        flags = ["--no-edits", "--overwrite"] if asked.overwrite else ["--no-edits"]
        groups[*_options(export), *flags].append(export)
    lines: list[Words] = []
    for words, group in groups.items():
        pictures = [each for each in group if not each.entry.frames]
        if pictures and not _are_named_alike(pictures):
            pictures = [each for each in pictures if _are_named_alike([each])]
        if pictures:
            template = group[0].settings.name
            lines.append(
                ("map", *_inputs(pictures), *(["--name", template] if template else []), *words)
            )
        together = {each.entry for each in pictures}
        lines += [_alone(each, words) for each in group if each.entry not in together]
    quote = powershell_word if os.name == "nt" else posix_word
    return "\n".join(" ".join(["tonewright", *map(quote, map(_spelled, line))]) for line in lines)


def _are_named_alike(exports: Sequence[PlannedExport]) -> bool:
    """Whether one `map` of these pictures would give each the name that the export does."""
    first, files = exports[0], [each.entry.file for each in exports]
    targets = targets_of(files, first.folder, first.target.suffix, first.settings.name)
    return all(targets[each.entry.file].name == each.target.name for each in exports)


def _alone(export: PlannedExport, options: Words) -> Words:
    """The line for a bracket, or for a picture that needs its name spelled out.

    It uses --name, since --overwrite would replace even a retouched file that -o named.
    """
    entry, name = export.entry, export.target.stem
    if not re.fullmatch(r"\w[\w -]*", name):
        # A file's own name may hold what a template may not.
        name = name.replace(entry.file.stem, "{name}")
    if not entry.frames:
        return "map", entry.path, "--name", name, *options
    beside = ("-o", entry.path.parent) if export.folder is None else ()
    return "merge", *(frame.path for frame in entry.frames), *beside, "--name", name, *options


def _inputs(exports: Sequence[PlannedExport]) -> list[Path]:
    """The pictures' paths, or their folder if `map` would take just these from it."""
    paths = [each.entry.path for each in exports]
    if len(paths) < 2 or any(each.entry.uploaded for each in exports):
        return paths
    return [paths[0].parent] if set(gather([paths[0].parent])[0]) == set(paths) else paths


def _options(export: PlannedExport) -> Iterator[str | Path]:
    """The words that set whatever differs from the defaults, but for the name."""
    if export.folder is not None:
        yield from ("-o", f"{export.folder}/")
    if (suffix := export.target.suffix) != output_suffix(None, None, export.settings.depth):
        yield from ("--format", suffix[1:])
    changed = replace(export.settings, name=None).changed()
    for name in sorted(changed, key=lambda each: each not in ("operator", "model")):
        option, value = name.replace("_", "-"), changed[name]
        word = repr(value).removesuffix(".0") if isinstance(value, float) else value
        if name == "gain_map":
            yield from ["--gain-map"] if value == "auto" else ["--gain-map", "--headroom", word]
        elif isinstance(value, bool):
            yield f"--{option}" if value else f"--no-{option}"
        else:
            yield from (f"--{option}", word)


def posix_word(word: str) -> str:
    if not word.isprintable():
        # A terminal would obey a pasted control character, and a clipboard holds only Unicode.
        plain = set(range(32, 127)) - set(b"\\'!")
        escaped = (chr(byte) if byte in plain else f"\\{byte:03o}" for byte in os.fsencode(word))
        return f"$'{''.join(escaped)}'"
    return shlex.quote(word)


def powershell_word(word: str) -> str:
    if re.fullmatch(r"--?[a-z-]+|[a-z]+", word):
        return word
    # PowerShell takes curly quotes for straight ones.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def _spelled(word: str | Path) -> str:
    """The word, with ./ before a file name that could pass for an option."""
    is_relative = isinstance(word, Path) and word.name and not word.is_absolute()
    return f".{os.sep}{word}" if is_relative and not str(word)[0].isalnum() else str(word)
