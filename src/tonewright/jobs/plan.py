"""Which files a command reads, and what their outputs are called."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from tonewright.brackets.grouping import Shot
from tonewright.errors import FileError, InputError
from tonewright.io.atomic import FileVersion, canonical_name, file_version
from tonewright.io.read.reader import INPUT_SUFFIXES, UNSUPPORTED_SUFFIXES, find_images, read_exif
from tonewright.io.write import DEPTHS, FORMATS, LUT_SUFFIX
from tonewright.io.write.record import Record
from tonewright.jobs.notices import notice
from tonewright.jobs.settings import Settings, fill_name

_BESIDE_INPUT = "_toned"
_FINISHED_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp"})
# A camera's own folders, such as DCIM/100CANON, which mean nothing to the photographer.
_CARD_FOLDERS = re.compile(r"(^|/)DCIM(/\d{3}\w{5})?(?=/|$)")
# What a file format's suffix looks like. Dates and versions, as in shoot.2024 or out.v2, do not.
_FORMAT_SUFFIX = re.compile(r"\.(?!v\d+$)([a-z][a-z0-9]{1,3}|\d[a-z]{2})", re.IGNORECASE)


@dataclass(frozen=True)
class Job:
    """One output, and the files that it is made from."""

    source: Path
    target: Path
    named: bool = False
    """The user named this very target file."""
    settings: Settings | None = field(default=None, compare=False)
    """The picture's own, in place of the command's."""
    frames: tuple[Path, ...] = ()
    """The files of a bracket or a video, of which `source` is the first."""
    gain: float = field(default=1.0, compare=False, kw_only=True)
    """What a time-lapse multiplies this frame's light by, to even out its camera's exposure."""

    @property
    def files(self) -> tuple[Path, ...]:
        return self.frames or (self.source,)


def gather(
    inputs: Sequence[Path], *, recursive: bool = False, output: str | None = None
) -> tuple[list[Path], list[FileError]]:
    """The files that the arguments stand for, each once, and the folders that gave none.

    Tonewright's own pictures are left out, unless they are all that the user named. So is the
    `output` folder, where it lies inside a named one: an editor may have dropped the records there.
    """
    files: list[Path] = []
    unsupported: list[Path] = []
    problems: list[FileError] = []
    known = INPUT_SUFFIXES | UNSUPPORTED_SUFFIXES
    for path in inputs:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
            files.append(path)
            continue
        before = len(files) + len(problems)
        listed = find_images(path, recursive=recursive, on_error=problems.append, suffixes=known)
        listed = listed if output is None else _outside(Path(output), listed, path)
        found = [each for each in listed if each.suffix.lower() in INPUT_SUFFIXES]
        unsupported += [each for each in listed if each.suffix.lower() not in INPUT_SUFFIXES]
        files += without_outputs(found)
        if len(files) + len(problems) == before:
            problems.append(FileError(path, _why_empty(path, found, recursive)))
    if unsupported:
        notice(f"left out {len(unsupported)} in unsupported formats, such as {unsupported[0]}")
    if 0 < len(sources := without_outputs(files)) < len(files):
        count, files = len(files) - len(sources), sources
        notice(f"left out {count} of the named files, which Tonewright made")
    return list({os.path.realpath(file): file for file in files}.values()), problems


def _outside(output: Path, files: list[Path], folder: Path) -> list[Path]:
    """The folder's files, less those in `output` if that is one of its subfolders."""
    whole, part = (Path(os.path.realpath(each)) for each in (folder, output))
    if whole not in part.parents:
        return files
    inside = folder / part.relative_to(whole)
    if others := without_outputs([each for each in files if inside in each.parents]):
        notice(f"left out {len(others)} in the output folder, such as {others[0]}")
    return [each for each in files if inside not in each.parents]


def _why_empty(folder: Path, found: Sequence[Path], recursive: bool) -> str:
    if found:
        return "the folder holds no images but Tonewright's own"
    can_descend = not recursive and any(folder.glob("[!.]*/"))
    return "the folder holds no images" + ("; -r searches its subfolders" if can_descend else "")


def without_outputs(files: Sequence[Path]) -> list[Path]:
    """The files that are not pictures made by Tonewright. A merged bracket's radiance stays.

    An editor may have dropped the record, so NAME_toned beside a file NAME counts as made by it.
    """
    toned = {
        (file.parent, stem + _BESIDE_INPUT)
        for file in files
        for stem in (file.stem, next(_longer_stems(file)))
    }

    def is_output(file: Path) -> bool:
        return (file.parent, file.stem) in toned or _has_record(file.absolute(), file_version(file))

    return [file for file in files if not (file.suffix.lower() in DEPTHS and is_output(file))]


@lru_cache(maxsize=1 << 15)
def _has_record(path: Path, _version: FileVersion) -> bool:
    return Record.carried_by(path) is not None


def counting_order(name: str) -> list[int | str]:
    """A sort key that puts frame9 before frame10."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def names_a_file(output: str) -> bool:
    """Whether `-o` is a file rather than a folder."""
    is_folder = output.endswith(("/", os.sep)) or os.path.isdir(output)  # noqa: PTH112
    if output == "-":
        raise InputError("cannot write to standard output; give -o a file or a folder")
    return not is_folder and _FORMAT_SUFFIX.fullmatch(Path(output).suffix) is not None


def output_suffix(
    output: str | None, extension: str | None, depth: int, *, lut: bool = False
) -> str:
    """The suffix of every output, once `-o`, `--format` and `--depth` are found to agree."""
    asked = None if extension is None else "." + extension.lower().lstrip(".")
    named = Path(output).suffix.lower() if output is not None and names_a_file(output) else None
    suffix = named or asked or (".jpg" if depth == 8 else ".png")
    depths = DEPTHS | ({LUT_SUFFIX: (8,)} if lut else {})
    if suffix not in depths:
        folder = f", or write {output}/ for a folder" if named else ""
        raise InputError(f"cannot write {suffix} files; choose from {', '.join(depths)}{folder}")
    if named and asked and FORMATS[named] is not FORMATS.get(asked):
        raise InputError(f"--format {extension} does not match the output's name, {output}")
    if depth not in depths[suffix]:
        raise InputError(f"a {suffix} file cannot hold {depth} bits")
    return suffix


def plan(
    sources: Sequence[Path],
    output: str | None,
    suffix: str,
    *,
    roots: Sequence[Path] = (),
    name: str | None = None,
) -> list[Job]:
    """Give every source its own target. `name` is the template of `Settings.name`.

    A source inside a folder of `roots` keeps its subfolder, unless the template numbers them all.
    """
    if output is not None and names_a_file(output):
        if len(sources) > 1:
            raise InputError(f"there are several inputs, so -o must be a folder, not {output}")
        if name is not None:
            raise InputError(f"with --name, -o must be a folder, not {output}")
        return [Job(source, Path(output), named=True) for source in sources]
    mark = _BESIDE_INPUT if output is None and name is None else ""
    roots = () if "{number" in str(name) else roots
    targets = _plain_targets(sources, output, mark + suffix, roots)
    if name is not None:
        targets = _renamed(targets, name)
    return [Job(source, targets[source]) for source in sources]


def report_leftovers(jobs: Sequence[Job], template: str | None) -> None:
    """Name the numbered pictures of a longer run, which would be delivered with these."""
    if template is None or "{number" not in template:
        return
    targets = {job.target for job in jobs}
    name = re.compile(".+".join(map(re.escape, re.split(r"\{.*?\}", template))) + r"(\.\w+)?")
    for folder, suffix in sorted({(each.parent, each.suffix) for each in targets}):
        listed = find_images(folder, on_error=lambda _: None, suffixes=[suffix])
        others = (each for each in listed if each not in targets and name.fullmatch(each.name))
        if left := [each for each in others if Record.carried_by(each) is not None]:
            more = f", with {len(left) - 1} more" if left[1:] else ""
            notice(f"{left[0]}: is from an earlier run{more}, and is left alone")


def _renamed(targets: dict[Path, Path], template: str) -> dict[Path, Path]:
    """The targets under the names that the template gives. Undated sources are numbered last."""
    needs_times = "{number" in template or "{date" in template
    taken = {source: _time_taken(source) if needs_times else None for source in targets}
    in_order = sorted(
        targets, key=lambda path: (taken[path] is None, taken[path], counting_order(str(path)))
    )
    renamed: dict[Path, Path] = {}
    owners: dict[str, Path] = {}
    for number, source in enumerate(in_order, 1):
        plain = targets[source]
        stem = fill_name(template, plain.stem, number, taken[source] or _time_modified(source))
        has_suffix = template.lower().endswith(plain.suffix)
        renamed[source] = target = plain.parent / (stem if has_suffix else stem + plain.suffix)
        if (first := owners.setdefault(canonical_name(target), source)) != source:
            raise InputError(f"--name calls both {first} and {source} {target}; add {{number}}")
    return renamed


def _time_taken(source: Path) -> datetime | None:
    """When the camera took it. None for an unreadable file, whose fault mapping will name."""
    with suppress(FileError):
        if (seconds := Shot.of(read_exif(source)).taken) is not None:
            return datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
    return None


def _time_modified(source: Path) -> datetime:
    with suppress(OSError, OverflowError, ValueError):
        return datetime.fromtimestamp(source.stat().st_mtime)
    return datetime.max


def _plain_targets(
    sources: Sequence[Path], output: str | None, ending: str, roots: Sequence[Path]
) -> dict[Path, Path]:
    """Each source's stem with this ending, made longer where two would be the same."""
    targets: dict[Path, Path] = {}
    taken: set[str] = set()
    # Several folders stay apart, each under its own name.
    names = {root: root.resolve().name if len(roots) > 1 else "" for root in roots}
    # Among inputs with one stem, the HDR file keeps the plain name and a camera's JPEG gives way.
    ordered = sorted(sources, key=lambda path: (path.suffix.lower() in _FINISHED_SUFFIXES, path))
    for plain_names_only in (True, False):
        for source in (each for each in ordered if each not in targets):
            folder = source.parent if output is None else Path(output, _subfolder(source, names))
            for stem in [source.stem] if plain_names_only else _longer_stems(source):
                target = folder / f"{stem}{ending}"
                if canonical_name(target) not in taken:
                    taken.add(canonical_name(target))
                    targets[source] = target
                    break
    return targets


def _subfolder(source: Path, names: dict[Path, str]) -> Path:
    """Where the source lies within the outermost of the named folders that holds it."""
    for root in reversed(source.parents):
        if root in names and ".." not in (inside := source.parent.relative_to(root)).parts:
            return Path(_CARD_FOLDERS.sub("", (names[root] / inside).as_posix()).lstrip("/"))
    return Path()


def _longer_stems(source: Path) -> Iterator[str]:
    """Endless names for an output whose plain one is taken: scene_hdr, scene_hdr_2 and so on."""
    stem = f"{source.stem}_{source.suffix.lstrip('.').lower()}"
    yield stem
    yield from (f"{stem}_{number}" for number in itertools.count(2))
