"""`tonewright fuse`."""

from pathlib import Path
from typing import Annotated

import typer

from tonewright.cli.console import checking_usage
from tonewright.cli.jobs import run_jobs
from tonewright.cli.options import Quality, StripMetadata
from tonewright.errors import InputError


def fuse_command(
    rgb: Annotated[Path, typer.Argument(help="The visible picture.", readable=False)],
    nir: Annotated[
        Path, typer.Argument(help="The near-infrared one, aligned with it.", readable=False)
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", help="A file or a folder. Default: RGB_toned.jpg."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A diffusion model from `tonewright train`.", readable=False)
    ] = None,
    steps: Annotated[int, typer.Option(help="Sampling steps. More change little.")] = 6,
    seed: Annotated[int, typer.Option(help="Decides the noise that sampling starts from.")] = 0,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    extension: Annotated[
        str | None, typer.Option("--format", help="jpg, png, tif, webp or avif. Default: jpg.")
    ] = None,
    depth: Annotated[int, typer.Option(help="Bits per channel, 8 or 16.")] = 8,
    quality: Quality = 95,
    strip_metadata: StripMetadata = False,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace an output made from other images or settings."),
    ] = False,
) -> None:
    """Add the detail of a near-infrared picture to a visible one."""
    from tonewright.jobs.fuse import Fuser
    from tonewright.jobs.plan import output_suffix, plan
    from tonewright.jobs.replacement import Replacement
    from tonewright.jobs.settings import Settings
    from tonewright.operators.diffusion.operator import DiffusionOperator
    from tonewright.operators.registry import load_operator

    with checking_usage():
        jobs = plan([rgb], output, output_suffix(output, extension, depth))
        operator = load_operator("diffusion", model, steps=steps, seed=seed, device=device.lower())
        if not isinstance(operator, DiffusionOperator):
            raise InputError("fuse takes a diffusion model, not a look")
    settings = Settings(model=model, depth=depth, quality=quality, strip_metadata=strip_metadata)
    fuser = Fuser(operator, settings, Replacement([rgb, nir], overwrite=overwrite))
    run_jobs("Fusing", jobs, lambda job: fuser.fuse_files(job, nir), [])
