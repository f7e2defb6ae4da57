"""What `compare` writes: the report or the blind study, each one page, and the scores as text."""

import base64
import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from tonewright import __version__
from tonewright.errors import FileError
from tonewright.io.atomic import atomic_path, make_folder
from tonewright.io.checksum import digest
from tonewright.metrics.scorer import Scores
from tonewright.report.views import data_url, visible

_ASSETS = Path(__file__).parent / "assets"
# The page's own digest is part of the mark, so a page that someone edited stops being Tonewright's.
_MARK = "<!doctype html><!-- Tonewright inputs={} page={} -->\n"
_MARK_PATTERN = re.compile(_MARK.format(r"(\w+)", r"(\w+)").encode())


class Column(NamedTuple):
    title: str
    digits: int
    higher_is_better: bool


_COLUMNS = {
    "tmqi": Column("TMQI", 3, True),
    "structural_fidelity": Column("Fidelity", 3, True),
    "naturalness": Column("Naturalness", 3, True),
    "niqe": Column("NIQE", 2, False),
    "btmqi": Column("BTMQI", 2, False),
    "pixfid": Column("pixFID", 2, False),
}


def report_page(scenes: Sequence[dict[str, Any]], table: dict[str, Any]) -> str:
    downloads = {
        # The byte order mark tells spreadsheets that the names are UTF-8.
        "scores.csv": data_url("text/csv", as_csv(table).encode("utf-8-sig")),
        "scores.json": data_url("application/json", as_json(table).encode()),
    }
    return _render("report.html", scenes=scenes, table=table, downloads=downloads)


def study_page(trials: Sequence[dict[str, Any]], study_id: str) -> str:
    script = (_ASSETS / "study.js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    study = {"id": study_id, "trials": trials}
    return _render("study.html", study=study, script=script, script_hash=script_hash)


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(visible=visible, best=_best)
    environment.globals.update(columns=_COLUMNS)
    return environment.get_template(template).render(values)


def _best(rows: Iterable[Scores], key: str) -> float | None:
    """The best of several scores; None when there is nothing to compare."""
    values = [value for row in rows if (value := row[key]) is not None]
    return (max if _COLUMNS[key].higher_is_better else min)(values) if len(values) > 1 else None


def as_json(table: dict[str, Any]) -> str:
    return json.dumps(table, indent=2, allow_nan=False) + "\n"


def as_csv(table: dict[str, Any]) -> str:
    rows = [
        {"image": cell(image), "method": cell(method)} | scores
        for image, methods in [*table["images"].items(), ("(mean)", table["means"])]
        for method, scores in methods.items()
    ]
    text, columns = (
        io.StringIO(),
        [*dict.fromkeys(key for row in rows for key in row), "niqe_model"],
    )
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    writer.writerows(row | {"niqe_model": cell(table["niqe_model"])} for row in rows)
    return text.getvalue()


def cell(text: str) -> str:
    """The text for a CSV cell. An apostrophe stops a spreadsheet from running it as a formula."""
    text = visible(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def fingerprint(files: Iterable[Path], settings: object) -> str:
    """A digest of everything that decides a page. An unreadable file counts by its name."""
    parts = [__version__, settings]
    for path in files:
        parts.append(path.name)
        with suppress(FileError):
            parts.append(digest([path]))
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Destination:
    """A page's file. It is checked at once, so that a long comparison does not end in a refusal."""

    def __init__(self, path: Path, inputs: str, *, overwrite: bool) -> None:
        self._path, self._inputs, self._overwrite = path, inputs, overwrite
        self._check()
        make_folder(path.parent)
        if not os.access(path.parent, os.W_OK):
            raise FileError(path, "cannot write: the folder is read-only")

    def write(self, page: str) -> None:
        content = page.encode()
        mark = _MARK.format(self._inputs, hashlib.sha256(content).hexdigest())
        self._check()
        with atomic_path(self._path) as partial:
            partial.write_bytes(mark.encode() + content)

    def _check(self) -> None:
        mark = None
        with suppress(OSError):
            if self._path.is_file():
                with self._path.open("rb") as file:
                    found = _MARK_PATTERN.fullmatch(file.readline(256))
                    if found and hashlib.sha256(file.read()).hexdigest() == found[2].decode():
                        mark = found
        if mark is None and os.path.lexists(self._path):
            raise FileError(self._path, "exists and Tonewright did not write it; use another name")
        if mark and mark[1].decode() != self._inputs and not self._overwrite:
            raise FileError(self._path, "was made from other images or settings; add --overwrite")
