"""`tonewright train`."""

from pathlib import Path

from tonewright.cli.console import checking_usage, note, print_path, showing_progress
from tonewright.cli.options import argument, option
from tonewright.errors import InputError
from tonewright.extras import needs_extra
from tonewright.progress import report


def command(
    recipe: str = argument("A recipe file, or a shipped one such as natural."),
    ldr: Path = option(..., "A folder of ordinary photographs."),
    output: Path = option(..., "The run's folder. A stopped run resumes.", "--output", "-o"),
    hdr: Path | None = option(
        None, "A folder of HDR images or panoramas. Diffusion only validates on them."
    ),
    base: str | None = option(
        None, "A Stable Diffusion 1.x hub name or folder, in place of the recipe's."
    ),
) -> None:
    """Train a model on photographs and, for most recipes, unpaired HDR images."""
    with needs_extra("train"):
        from tonewright.training.recipe import DiffusionRecipe, load_recipe, on_base
        from tonewright.training.trainer import train

    settings = load_recipe(recipe)
    with checking_usage():
        if hdr is None and not isinstance(settings, DiffusionRecipe):
            raise InputError("this recipe trains on HDR images too; name their folder with --hdr")
        if base is not None:
            settings = on_base(settings, base)

    with showing_progress():
        model = train(settings, hdr, ldr, output, on_progress=report, on_message=note)
    if model is not None:
        print_path(model)
