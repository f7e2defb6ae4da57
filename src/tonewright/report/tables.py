"""A comparison's scores as plain data, JSON and CSV, with file names kept as text."""

import csv
import io
import json
from dataclasses import asdict, dataclass
from typing import Any

from tonewright.metrics.scorer import Scores
from tonewright.report.comparison import Comparison

MEAN_ROW = "(mean)"


@dataclass(frozen=True)
class Table:
    niqe_model: str
    reference_photographs: int
    images_in_means: int
    means: dict[str, Scores]
    """By method."""
    images: dict[str, dict[str, Scores]]
    """By file name, then by method."""
    problems: list[str]

    @classmethod
    def of(cls, comparison: Comparison, problems: list[str]) -> "Table":
        return cls(
            niqe_model=comparison.scorer.niqe_model.name,
            reference_photographs=comparison.photographs,
            images_in_means=len(comparison.complete_scenes()),
            means=comparison.means(),
            images={
                scene.name: {name: each.scores for name, each in scene.renditions.items()}
                for scene in comparison.scenes
            },
            problems=problems,
        )

    def json(self) -> str:
        return json.dumps(asdict(self), indent=2, allow_nan=False) + "\n"

    def csv(self) -> str:
        rows: list[dict[str, Any]] = [
            {"image": cell(image), "method": cell(method), "niqe_model": cell(self.niqe_model)}
            | scores
            for image, methods in [*self.images.items(), (MEAN_ROW, self.means)]
            for method, scores in methods.items()
        ]
        keys = dict.fromkeys(key for row in rows for key in row)
        text = io.StringIO()
        columns = sorted(keys, key=lambda key: key == "niqe_model")
        writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()


def visible(text: str) -> str:
    """The text with control characters and undecodable bytes as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def cell(text: str) -> str:
    """The text for a CSV cell. An apostrophe stops a spreadsheet from running it as a formula."""
    text = visible(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
