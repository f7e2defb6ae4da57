"""`tonewright train`."""

from pathlib import Path
from typing import Annotated

import typer

from tonewright.cli.console import note, print_path, progress_bar
from tonewright.extras import needs_extra


def train_command(
    recipe: Annotated[str, typer.Argument(help="A recipe file, or a shipped one such as natural.")],
    hdr: Annotated[Path, typer.Option(help="A folder of HDR images or panoramas.")],
    ldr: Annotated[Path, typer.Option(help="A folder of ordinary photographs.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder. A stopped run resumes.")
    ],
) -> None:
    """Train a model on unpaired HDR images and photographs."""
    with needs_extra("train"):
        from tonewright.training.recipe import load_recipe
        from tonewright.training.trainer import train

    with progress_bar() as bar:
        task = bar.add_task("Starting")

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total)

        model = train(load_recipe(recipe), hdr, ldr, output, on_progress=show, on_message=note)
    if model is not None:
        print_path(model)
