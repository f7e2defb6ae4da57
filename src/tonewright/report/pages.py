"""The two self-contained pages: the report, and the blind study, which has no scores."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

import jinja2

from tonewright.errors import TonewrightError
from tonewright.io.read.reader import read
from tonewright.metrics.scorer import Scores
from tonewright.report import views
from tonewright.report.comparison import Comparison, OnProblem, pictures_of
from tonewright.report.methods import Method
from tonewright.report.tables import Table, visible

ASSETS = Path(__file__).parent / "assets"
STUDY_SIDE = 1600


class Column(NamedTuple):
    title: str
    digits: int
    higher_is_better: bool


COLUMNS = {
    "tmqi": Column("TMQI", 3, True),
    "structural_fidelity": Column("Fidelity", 3, True),
    "naturalness": Column("Naturalness", 3, True),
    "niqe": Column("NIQE", 2, False),
    "btmqi": Column("BTMQI", 2, False),
    "pixfid": Column("pixFID", 2, False),
}


def report_page(comparison: Comparison, table: Table) -> str:
    downloads = {
        # The byte order mark tells spreadsheets that the names are UTF-8.
        "scores.csv": _data_url("text/csv", table.csv().encode("utf-8-sig")),
        "scores.json": _data_url("application/json", table.json().encode()),
    }
    return _render("report.html", scenes=comparison.scenes, table=table, downloads=downloads)


class Trial(TypedDict):
    """One scene of the blind study."""

    image: str
    pictures: list[tuple[str, str]]
    """Each method's name and data URL."""


def gather_trials(
    sources: Iterable[Path], methods: Sequence[Method], on_problem: OnProblem
) -> list[Trial]:
    """One trial for each scene that every method has a picture of."""
    trials = []
    for source in sources:
        try:
            scene = read(source)
        except TonewrightError as error:
            on_problem(error)
            continue
        pictures = [
            (visible(name), views.preview(picture, STUDY_SIDE))
            for name, picture in pictures_of(source, scene, methods, on_problem)
        ]
        if len(pictures) == len(methods):
            trials.append(Trial(image=visible(source.name), pictures=pictures))
    return trials


def study_page(trials: list[Trial], study_id: str) -> str:
    script = (ASSETS / "study.js").read_text("utf-8")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    study = {"id": study_id, "trials": trials}
    return _render("study.html", study=study, script=script, script_hash=script_hash)


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(visible=visible, best=_best)
    environment.globals.update(columns=COLUMNS)
    return environment.get_template(template).render(values)


def _best(rows: Iterable[Scores], key: str) -> float | None:
    """The best of several scores; None when there is nothing to compare."""
    values = [value for row in rows if (value := row[key]) is not None]
    return (max if COLUMNS[key].higher_is_better else min)(values) if len(values) > 1 else None


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
