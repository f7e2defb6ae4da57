"""`tonewright train`."""

from pathlib import Path
from typing import Annotated

import typer

from tonewright.cli.console import checking_usage, note, print_path, progress_bar
from tonewright.errors import InputError
from tonewright.extras import needs_extra


def train_command(
    recipe: Annotated[str, typer.Argument(help="A recipe file, or a shipped one such as natural.")],
    ldr: Annotated[Path, typer.Option(help="A folder of ordinary photographs.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder. A stopped run resumes.")
    ],
    hdr: Annotated[
        Path | None,
        typer.Option(help="A folder of HDR images or panoramas. Diffusion only validates on them."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(help="A Stable Diffusion 1.x hub name or folder, in place of the recipe's."),
    ] = None,
) -> None:
    """Train a model on photographs and, for most recipes, unpaired HDR images."""
    with needs_extra("train"):
        from tonewright.training.diffusion.recipe import DiffusionRecipe, on_base
        from tonewright.training.recipe import load_recipe
        from tonewright.training.trainer import train

    settings = load_recipe(recipe)
    with checking_usage():
        if hdr is None and not isinstance(settings, DiffusionRecipe):
            raise InputError("this recipe trains on HDR images too; name their folder with --hdr")
        if base is not None:
            settings = on_base(settings, base)

    with progress_bar() as bar:
        task = bar.add_task("Starting")

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total)

        model = train(settings, hdr, ldr, output, on_progress=show, on_message=note)
    if model is not None:
        print_path(model)
