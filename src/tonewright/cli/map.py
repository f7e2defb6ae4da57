"""`tonewright map`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tonewright.cli.console import checking_usage
from tonewright.cli.options import NoEdits, with_settings
from tonewright.cli.video import Codec, Fps, Videos
from tonewright.io.video.formats import VIDEO_SUFFIXES
from tonewright.jobs.digest import digest_ahead
from tonewright.jobs.settings import Settings


def _output(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Output", **limits)


def _batch(text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Batches", **limits)


@with_settings
def map_command(
    settings: Settings,
    given: frozenset[str],
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Images, clips or folders.", metavar="INPUT...", readable=False),
    ],
    output: Annotated[
        str | None,
        _output("A file, or a folder. Default: NAME_toned.jpg beside the input.", "--output", "-o"),
    ] = None,
    device: Annotated[str, typer.Option(help="For the networks: auto, cpu or cuda.")] = "auto",
    extension: Annotated[
        str | None,
        _output(
            "jpg, png, tif, webp, avif; mp4, mov, mkv, webm; cube, for a LUT. "
            "Default: jpg (png at 16 bits), mp4.",
            "--format",
        ),
    ] = None,
    overwrite: Annotated[
        bool, _output("Replace outputs made from other sources or settings.", "--overwrite")
    ] = False,
    no_edits: NoEdits = False,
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
    videos: Videos = False,
    fps: Fps = None,
    codec: Codec = None,
) -> None:
    """Tone-map HDR images and clips into ordinary pictures and videos."""
    device = device.lower()
    # Hashing does not hold Python's lock, so a lone image is hashed while the libraries load.
    is_lone = len(inputs) == 1 and not scheduler and inputs[0].suffix.lower() not in VIDEO_SUFFIXES
    hashing = {inputs[0]: digest_ahead(inputs[0])} if is_lone else {}

    from tonewright.cli.batch import Batch
    from tonewright.jobs.convert import check_output
    from tonewright.jobs.plan import output_suffix
    from tonewright.jobs.video.plan import VideoOptions, plan_videos

    with checking_usage():
        options = VideoOptions.of(videos, fps, codec)
        clips = plan_videos(inputs, output, extension, options, settings, recursive=recursive)
        output, extension = clips.output, clips.extension
        suffix = output_suffix(output, extension, settings.depth, lut=True)
        check_output(suffix, settings)
        batch = Batch(
            overwrite, recursive, sequence, match, jobs, scheduler, device, not no_edits, given
        )

    batch.run(inputs, output, suffix, settings, clips, hashing)
