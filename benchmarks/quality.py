"""Score Tonewright's operators and their peers on a folder of HDR images, from written files.

    python benchmarks/quality.py --work FOLDER [--hdr FOLDER] [--write docs/quality.md]

Whatever is not given comes from $TONEWRIGHT_DATA. The work folder keeps the peers' pictures and
all scores, so a rerun pays only for changed pictures. Empty it after changing a peer or a metric.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from peers import LUMINANCE_HDR_OPERATORS, PEERS, clean
from quality_scores import Judge
from quality_table import markdown_table, replace_table

from tonewright import read
from tonewright.cli.console import note
from tonewright.io.atomic import atomic_path
from tonewright.io.checksum import digest
from tonewright.metrics.scorer import mean_scores
from tonewright.report.methods import DEFAULT_OPERATORS, find_scenes, list_images

Pictures = dict[Path, Path]
"""A method's picture of each scene."""


def main(
    work: Annotated[Path, typer.Option(help="Where pictures and scores are kept.")],
    hdr: Annotated[Path | None, typer.Option(help="Default: hdr/test.")] = None,
    reference: Annotated[Path | None, typer.Option(help="Default: ldr/reference.")] = None,
    btmqi_model: Annotated[Path | None, typer.Option(help="Default: in metrics/.")] = None,
    niqe_model: Annotated[
        Path | None, typer.Option(help="The published one, for a second column. Default: the same.")
    ] = None,
    pixfid: Annotated[bool, typer.Option(help="Needs the fid extra.")] = True,
    operator: Annotated[list[str] | None, typer.Option(help="Default: all but diffusion.")] = None,
    peer: Annotated[list[str] | None, typer.Option(help="Default: all.")] = None,
    write: Annotated[Path | None, typer.Option(help="A page whose table to replace.")] = None,
) -> None:
    if (hdr := hdr or _from_data("hdr/test")) is None:
        raise typer.BadParameter("give --hdr, or set TONEWRIGHT_DATA")
    peers = peer or list(PEERS)
    if unknown := set(peers) - PEERS.keys():
        raise typer.BadParameter(f"no peer {unknown.pop()}; choose from {', '.join(PEERS)}")
    scenes = find_scenes(hdr)
    if len({scene.stem for scene in scenes}) < len(scenes):
        raise typer.BadParameter(f"two scenes in {hdr} differ only in their suffix")
    reference = reference or _from_data("ldr/reference")
    judge = Judge(
        work / "scores",
        list_images(reference) if reference and pixfid else [],
        niqe_model or _from_data("metrics/niqe_pristine.npz"),
        btmqi_model or _from_data("metrics/btmqi_model.mat"),
    )

    folder = work / f"{hdr.resolve().name}-{digest(scenes)[:8]}"
    rows = {
        f"**Tonewright {name}**": _run_operator(name, scenes, folder / name)
        for name in operator or DEFAULT_OPERATORS
    }
    theirs = {name: _run_peer(name, scenes, folder / name) for name in peers}

    def best_of(names: Sequence[str]) -> Pictures:
        return {
            scene: max(
                (theirs[name][scene] for name in names),
                key=lambda picture: judge.scores(scene, picture)["tmqi"],
            )
            for scene in scenes
        }

    note("scoring")
    rows["*Best peer for each image*"] = best_of(peers)
    if subset := [name for name in peers if name in LUMINANCE_HDR_OPERATORS]:
        rows["*Best of Luminance HDR for each image*"] = best_of(subset)
    rows |= theirs
    means = mean_scores(
        [{name: judge.scores(scene, rows[name][scene]) for name in rows} for scene in scenes]
    )
    ranked = sorted(theirs, key=lambda name: means[name]["tmqi"], reverse=True)
    table = markdown_table(
        {
            name: means[name] | judge.pixfid(list(rows[name].values()))
            for name in [*(name for name in rows if name not in theirs), *ranked]
        }
    )
    print(table)
    note(f"the pictures are in {folder}")
    if write:
        page = replace_table(write.read_text("utf-8"), table)
        with atomic_path(write) as partial:
            partial.write_text(page, "utf-8")


def _from_data(name: str) -> Path | None:
    root = os.environ.get("TONEWRIGHT_DATA")
    return Path(root, name) if root else None


def _run_operator(name: str, scenes: Sequence[Path], folder: Path) -> Pictures:
    note(name)
    pictures = {scene: folder / f"{scene.stem}.png" for scene in scenes}
    # `map` would skip these as done, though the code that made them may have changed.
    for picture in pictures.values():
        picture.unlink(missing_ok=True)
    options = ["--operator", name, "--format", "png", "-o", f"{folder}{os.sep}", "--"]
    command = [sys.executable, "-m", "tonewright", "map", *options, *scenes]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return pictures


def _run_peer(name: str, scenes: Sequence[Path], folder: Path) -> Pictures:
    note(name)
    folder.mkdir(parents=True, exist_ok=True)
    pictures = {scene: folder / f"{scene.stem}.png" for scene in scenes}
    for scene, picture in pictures.items():
        if not picture.exists():
            with atomic_path(picture) as partial:
                PEERS[name](clean(np.asarray(read(scene))), partial)
    return pictures


if __name__ == "__main__":
    typer.run(main)
