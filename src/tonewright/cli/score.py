"""`tonewright score`."""

import json
from pathlib import Path

import typer

from tonewright.cli.console import printable
from tonewright.cli.options import BTMQI_MODEL, NIQE_MODEL, argument, option
from tonewright.errors import FileError, InputError


def command(
    hdr: Path = argument("The HDR image."),
    ldr: Path = argument("A picture made from it."),
    as_json: bool = option(False, "Print one JSON object.", "--json"),
    niqe_model: Path | None = NIQE_MODEL,
    btmqi_model: Path | None = BTMQI_MODEL,
) -> None:
    """Score a tone-mapped picture against its HDR source."""
    from tonewright.io.read.reader import read
    from tonewright.metrics import tmqi
    from tonewright.metrics.pictures import read_picture
    from tonewright.metrics.scorer import Scorer

    scorer = Scorer(niqe_model, btmqi_model)
    # Reading a picture takes three times its size for a moment, so it comes before the scene.
    picture = read_picture(ldr)
    scores = scorer(picture)
    scene = read(hdr)
    try:
        scores = tmqi(scene, picture)._asdict() | scores
    except InputError as error:
        raise FileError(ldr, error) from error
    model = scorer.niqe_model.name
    if as_json:
        typer.echo(json.dumps(scores | {"niqe_model": model}, allow_nan=False))
        return
    for name, value in scores.items():
        typer.echo(f"{name:20} {'none: too small or flat' if value is None else f'{value:.4f}'}")
    typer.echo(f"{'niqe_model':20} {printable(model)}")
