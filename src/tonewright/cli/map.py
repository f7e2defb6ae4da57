"""`tonewright map`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tonewright.cli.console import checking_usage
from tonewright.errors import InputError


def _control(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Controls")


def _output(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Output", **limits)


def _batch(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Batches", **limits)


def map_command(
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Image files or folders.", metavar="INPUT...", readable=False),
    ],
    output: Annotated[
        str | None,
        _output("A file, or a folder. Default: NAME_toned.jpg beside the input.", "--output", "-o"),
    ] = None,
    operator: Annotated[str, typer.Option(help="natural, unet, diffusion or curve.")] = "natural",
    model: Annotated[
        Path | None, typer.Option(help="A look from `learn`, or a model from `train`.")
    ] = None,
    full_size: Annotated[
        bool, typer.Option("--full-size", help="Run unet on every pixel, in tiles. Slow.")
    ] = False,
    steps: Annotated[int | None, typer.Option(help="Diffusion's steps. Default: 20.")] = None,
    seed: Annotated[int, typer.Option(help="Diffusion's random seed.")] = 0,
    device: Annotated[str, typer.Option(help="For the networks: auto, cpu or cuda.")] = "auto",
    layer: Annotated[
        str | None,
        typer.Option(help="An EXR layer; or base, to leave out a gain map."),
    ] = None,
    colorspace: Annotated[
        str | None, typer.Option(help="The input's colour space, in place of its tags.")
    ] = None,
    panorama: Annotated[
        bool | None, typer.Option(help="Join the left and right edges. Default: detect.")
    ] = None,
    exposure: Annotated[float, _control("Stops, -5 to 5.")] = 0.0,
    contrast: Annotated[float, _control("Overall contrast, 0.25 to 3.")] = 1.0,
    detail: Annotated[float, _control("Texture, 0 to 3.")] = 1.0,
    saturation: Annotated[float, _control("0 (black and white) to 3.")] = 1.0,
    highlights: Annotated[float, _control("-1 (darker) to 1 (brighter).")] = 0.0,
    shadows: Annotated[float, _control("-1 (darker) to 1 (brighter).")] = 0.0,
    warmth: Annotated[float, _control("-1 (bluer) to 1 (more amber).")] = 0.0,
    size: Annotated[int | None, _output("Shrink to this long side, in pixels.", min=1)] = None,
    depth: Annotated[int, _output("Bits per channel, 8 or 16.")] = 8,
    extension: Annotated[
        str | None,
        _output("jpg, png, tif, webp or avif. Default: jpg; png at 16 bits.", "--format"),
    ] = None,
    quality: Annotated[int, _output("JPEG, WebP and AVIF quality.", min=1, max=100)] = 95,
    strip_metadata: Annotated[
        bool, _output("Leave out EXIF and XMP, GPS included.", "--strip-metadata")
    ] = False,
    gain_map: Annotated[
        bool, _output("Write an Ultra HDR JPEG, with highlights for HDR screens.", "--gain-map")
    ] = False,
    headroom: Annotated[
        float | None, _output("The gain map's stops above white, 0.1 to 6. Default: 2.")
    ] = None,
    overwrite: Annotated[
        bool, _output("Replace outputs made from other sources or settings.", "--overwrite")
    ] = False,
    recursive: Annotated[
        bool, _batch("Take subfolders too, and keep their layout.", "--recursive", "-r")
    ] = False,
    sequence: Annotated[bool, _batch("Keep the frames steady, as one shot.", "--sequence")] = False,
    match: Annotated[
        Path | None,
        _batch("Expose every image as this one.", metavar="REFERENCE", readable=False),
    ] = None,
    jobs: Annotated[
        int | None, _batch("Images at once. Default: one for every four cores.", min=1, max=256)
    ] = None,
    scheduler: Annotated[str | None, _batch("Run on this Dask cluster.", metavar="ADDRESS")] = None,
) -> None:
    """Tone-map HDR images into ordinary pictures."""
    from tonewright.batch.plan import output_suffix
    from tonewright.cli.batch import Batch
    from tonewright.controls import Controls
    from tonewright.io.reading import check_colorspace
    from tonewright.io.writing import check_gain_map
    from tonewright.settings import Settings

    with checking_usage():
        controls = Controls(exposure, contrast, detail, saturation, highlights, shadows, warmth)
        if headroom is not None and not gain_map:
            raise InputError("--headroom needs --gain-map")
        settings = Settings(
            operator=operator,
            model=model,
            controls=controls,
            size=size,
            depth=depth,
            quality=quality,
            panorama=panorama,
            full_size=full_size,
            layer=layer,
            colorspace=colorspace,
            strip_metadata=strip_metadata,
            gain_map=2.0 if gain_map and headroom is None else headroom,
            steps=steps,
            seed=seed,
        )
        suffix = output_suffix(output, extension, depth)
        check_gain_map(suffix, settings.gain_map)
        if colorspace is not None:
            check_colorspace(colorspace)
        batch = Batch(overwrite, recursive, sequence, match, jobs, scheduler, device)

    batch.run(inputs, output, suffix, settings)
