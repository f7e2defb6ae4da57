"""`tonewright compare`."""

from functools import partial
from pathlib import Path

import typer

from tonewright.cli.console import checking_usage, complain, print_path, showing_progress
from tonewright.cli.options import BTMQI_MODEL, NIQE_MODEL, argument, option
from tonewright.errors import FileError, InputError

_method = partial(option, None, panel="Methods (repeat to add)")


def command(
    hdr_folder: Path = argument("A folder of HDR images."),
    output: Path | None = option(
        None, "The page. Default: report.html, or study.html if blind.", "--output", "-o"
    ),
    operator: list[str] | None = _method(
        "An operator, or none. Default: all but diffusion and view."
    ),
    model: list[Path] | None = _method("A model that you trained."),
    against: list[str] | None = _method(
        "Another tool's pictures, named after the scenes.", metavar="[NAME=]FOLDER"
    ),
    reference: Path | None = option(None, "A folder of ordinary photographs. Adds pixFID."),
    inception_weights: Path | None = option(
        None, "pixFID's model.safetensors. Default: download it once."
    ),
    niqe_model: Path | None = NIQE_MODEL,
    btmqi_model: Path | None = BTMQI_MODEL,
    as_json: bool = option(False, "Print the scores as JSON.", "--json"),
    as_csv: bool = option(False, "Print the scores as CSV.", "--csv"),
    blind: bool = option(False, "Make a page on which viewers rate unnamed pictures.", "--blind"),
    overwrite: bool = option(
        False, "Replace a page made from other images or settings.", "--overwrite"
    ),
) -> None:
    """Compare operators and other tools' pictures in one HTML page."""
    from tonewright.metrics.pixfid import Inception
    from tonewright.metrics.scorer import Scorer
    from tonewright.report import pages
    from tonewright.report.comparison import Comparison
    from tonewright.report.methods import find_scenes, list_images, load_methods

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
        methods = load_methods(sources, operator or (), model or (), against or ())
    photographs = list_images(reference) if reference else []
    files = [*sources, *(path for each in methods for path in each.files), *photographs]
    inputs = pages.fingerprint([*files, *metric_files], [blind, *(each.name for each in methods)])
    destination = pages.Destination(output, inputs, overwrite=overwrite)
    comparison = Comparison(methods, complain)

    with showing_progress() as counted:
        each_source = counted(sources, "Comparing", len(sources))
        if blind:
            if not (trials := comparison.trials(each_source)):
                raise FileError(hdr_folder, "no scene has a picture from every method")
            destination.write(pages.study_page(trials, inputs))
        else:
            scorer = Scorer(niqe_model, btmqi_model)
            if photographs:
                each_photograph = counted(photographs, "Reference", len(photographs))
                comparison.set_reference(each_photograph, Inception(inception_weights))
            if not (scenes := comparison.score(each_source, scorer)):
                raise FileError(hdr_folder, "no scene could be scored")
            table = comparison.table(scenes, scorer)
            destination.write(pages.report_page(scenes, table))
    if as_json or as_csv:
        typer.echo((pages.as_json if as_json else pages.as_csv)(table).encode(), nl=False)
    else:
        print_path(output)
    raise typer.Exit(1 if comparison.problems else 0)
