"""`tonewright compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tonewright.cli.console import checking_usage, complain, print_path, progress_bar
from tonewright.cli.score import BtmqiModelOption, NiqeModelOption
from tonewright.errors import FileError, InputError, TonewrightError


def _method(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Methods (repeat to add)", **settings)


def compare_command(
    hdr_folder: Annotated[Path, typer.Argument(help="A folder of HDR images.", readable=False)],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The page. Default: report.html, or study.html if blind."
        ),
    ] = None,
    operators: Annotated[
        list[str] | None,
        _method("An operator, or none. Default: all but diffusion and view.", "--operator"),
    ] = None,
    models: Annotated[list[Path] | None, _method("A model that you trained.", "--model")] = None,
    against: Annotated[
        list[str] | None,
        _method("Another tool's pictures, named after the scenes.", metavar="[NAME=]FOLDER"),
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(help="A folder of ordinary photographs. Adds pixFID.")
    ] = None,
    inception_weights: Annotated[
        Path | None, typer.Option(help="pixFID's model.safetensors. Default: download it once.")
    ] = None,
    niqe_model: NiqeModelOption = None,
    btmqi_model: BtmqiModelOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the scores as CSV.")] = False,
    blind: Annotated[
        bool, typer.Option("--blind", help="Make a page on which viewers rate unnamed pictures.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a page made from other images or settings.")
    ] = False,
) -> None:
    """Compare operators and other tools' pictures in one HTML page."""
    from tonewright.metrics.pixfid import Inception
    from tonewright.metrics.scorer import Scorer
    from tonewright.report.comparison import Comparison
    from tonewright.report.destination import Destination, fingerprint
    from tonewright.report.methods import Choice, find_scenes, list_images
    from tonewright.report.pages import gather_trials, report_page, study_page
    from tonewright.report.tables import Table

    output = output or Path("study.html" if blind else "report.html")
    metric_files = [path for path in (niqe_model, btmqi_model, inception_weights) if path]
    with checking_usage():
        if output.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"-o must name an .html file, not {output}")
        if as_json and as_csv:
            raise InputError("choose one of --json and --csv; the page links to both")
        if blind and (as_json or as_csv or reference or metric_files):
            raise InputError("--blind computes no scores, so it takes no options for them")
        if inception_weights and not reference:
            raise InputError("--inception-weights is for pixFID, which needs --reference")
        sources = find_scenes(hdr_folder)
        methods = Choice(operators or (), models or (), against or ()).load(sources)
    photographs = list_images(reference) if reference else []
    files = [*sources, *(path for each in methods for path in each.files), *photographs]
    inputs = fingerprint([*files, *metric_files], [blind, *(each.name for each in methods)])
    destination = Destination(output, inputs, overwrite=overwrite)
    problems: list[str] = []

    def on_problem(error: TonewrightError) -> None:
        complain(error)
        # A page gets passed on, so it names a file without the folders above it.
        path, cause = error.args if isinstance(error, FileError) else ("", error)
        problems.append(f"{Path(path).name}: {cause}")

    with progress_bar() as bar:
        scenes = bar.track(sources, description="Comparing")
        if blind:
            if not (trials := gather_trials(scenes, methods, on_problem)):
                raise FileError(hdr_folder, "no scene has a picture from every method")
            destination.write(study_page(trials, inputs))
        else:
            comparison = Comparison(methods, Scorer(niqe_model, btmqi_model), on_problem)
            if photographs:
                inception = Inception(inception_weights)
                comparison.set_reference(bar.track(photographs, description="Reference"), inception)
            for source in scenes:
                comparison.add(source)
            if not comparison.scenes:
                raise FileError(hdr_folder, "no scene could be scored")
            bar.add_task("Summing up", total=None)
            table = Table.of(comparison, problems)
            destination.write(report_page(comparison, table))
    if as_json or as_csv:
        typer.echo((table.json() if as_json else table.csv()).encode(), nl=False)
    else:
        print_path(output)
    raise typer.Exit(1 if problems else 0)
