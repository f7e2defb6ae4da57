"""The two self-contained pages: the report and the blind study."""

import base64
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jinja2

from tonewright.metrics.scorer import Scores
from tonewright.report.comparison import Comparison
from tonewright.report.study import Trial
from tonewright.report.tables import Table
from tonewright.report.text import visible

ASSETS = Path(__file__).parent / "assets"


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
