"""`tonewright score`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tonewright.errors import FileError, InputError


def score_command(
    hdr: Annotated[Path, typer.Argument(help="The HDR image.", readable=False)],
    ldr: Annotated[Path, typer.Argument(help="A picture made from it.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a tone-mapped picture against its HDR source."""
    import numpy as np

    from tonewright.colour import linear_to_srgb
    from tonewright.io.reading import read
    from tonewright.metrics.tmqi import tmqi

    scene, picture = np.asarray(read(hdr)), linear_to_srgb(np.asarray(read(ldr)))
    try:
        scores = tmqi(scene, picture)._asdict()
    except InputError as error:
        raise FileError(ldr, error) from error
    lines = (f"{name:20} {value:.4f}" for name, value in scores.items())
    typer.echo(json.dumps(scores) if as_json else "\n".join(lines))
