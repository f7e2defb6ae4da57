"""`tonewright score`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tonewright.errors import FileError, InputError

NiqeModelOption = Annotated[
    Path | None,
    typer.Option(help="A pristine NIQE model, .npz or .mat. Default: the shipped one."),
]
BtmqiModelOption = Annotated[
    Path | None, typer.Option(help="The BTMQI authors' model.mat. Adds that score.")
]


def score_command(
    hdr: Annotated[Path, typer.Argument(help="The HDR image.", readable=False)],
    ldr: Annotated[Path, typer.Argument(help="A picture made from it.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    niqe_model: NiqeModelOption = None,
    btmqi_model: BtmqiModelOption = None,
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
    typer.echo(f"{'niqe_model':20} {model if model.isprintable() else ascii(model)}")
