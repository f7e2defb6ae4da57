"""`tonewright fuse`."""

from dataclasses import replace
from pathlib import Path

from tonewright.cli.console import checking_usage, report_outcomes
from tonewright.cli.options import DEVICE, argument, option, output_option, with_settings
from tonewright.errors import InputError
from tonewright.jobs.settings import Settings


@with_settings(["depth", "quality", "strip_metadata", "strip_location", "copyright"])
def command(
    settings: Settings,
    rgb: Path = argument("The visible picture."),
    nir: Path = argument("The near-infrared one, aligned with it."),
    output: str | None = output_option(
        None, "A file or a folder. Default: RGB_toned.jpg.", "--output", "-o"
    ),
    model: Path | None = option(None, "A diffusion model from `tonewright train`."),
    steps: int = option(6, "Sampling steps. More change little."),
    seed: int = option(0, "Decides the noise that sampling starts from."),
    device: str = DEVICE,
    extension: str | None = output_option(
        None, "jpg, png, tif, webp or avif. Default: jpg.", "--format"
    ),
    overwrite: bool = output_option(
        False, "Replace an output made from other images or settings.", "--overwrite"
    ),
) -> None:
    """Add the detail of a near-infrared picture to a visible one."""
    from tonewright.jobs.batch.workers import attempt
    from tonewright.jobs.fuse import Fuser
    from tonewright.jobs.plan import output_suffix, plan
    from tonewright.jobs.replacement import Replacement
    from tonewright.operators.diffusion.operator import DiffusionOperator
    from tonewright.operators.registry import load_operator

    with checking_usage():
        jobs = plan([rgb], output, output_suffix(output, extension, settings.depth))
        operator = load_operator("diffusion", model, steps=steps, seed=seed, device=device)
        if not isinstance(operator, DiffusionOperator):
            raise InputError("fuse takes a diffusion model, not a look")
    replacement = Replacement([rgb, nir], overwrite=overwrite)
    fuser = Fuser(operator, replace(settings, model=model), replacement)
    report_outcomes("Fusing", ((job, attempt(fuser.fuse_files, job, nir)) for job in jobs), 1)
