"""Tonewright's scores on the HDR Photographic Survey, beside those that Vinker et al. published.

    python benchmarks/papers.py SURVEY_FOLDER --work FOLDER [--unet MODEL] [--diffusion MODEL]

With `--photographs`, the folder is the HDR+ test set instead, and the table is that of pixFID.
docs/reproducing.md says how to prepare each folder.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer
from quality_scores import Judge

from tonewright import read, tonemap, write
from tonewright.cli.console import note
from tonewright.io.checksum import digest
from tonewright.metrics.scorer import Scores, mean_scores
from tonewright.report.methods import find_scenes, list_images

SURVEY_SIZE = 105
# Tables 1 and 2 of Vinker et al. 2021: TMQI and BTMQI on the survey, and pixFID on HDR+.
PUBLISHED = {
    "Vinker et al.": (0.919, 2.89, 1.008),
    "Paris et al.": (0.906, 2.988, 1.107),
    "Cao et al.": (0.9, None, None),
    "Ma et al.": (0.895, 3.868, None),
    "Khan et al.": (0.889, None, None),
    "Liang et al.": (0.887, 3.691, 1.04),
    "Farbman et al.": (0.886, 3.602, 1.102),
    "Rana et al.": (0.88, None, None),
    "Zhang et al.": (0.88, 3.76, None),
    "Shan et al.": (0.874, 3.625, 1.22),
    "Gu et al.": (0.871, 3.878, 1.105),
    "Shibata et al.": (0.87, 3.578, 1.20),
    "Mai et al.": (0.856, 3.958, 1.141),
    "Ferradans et al.": (0.836, 4.563, 1.165),
}
SHIPPED: dict[str, dict[str, Any]] = {
    "natural": {"operator": "natural"},
    "unet": {"operator": "unet"},
    "unet-full-size": {"operator": "unet", "full_size": True},
    "diffusion": {"operator": "diffusion"},
    "diffusion-full-size": {"operator": "diffusion", "full_size": True},
}
HEADINGS = {"tmqi": "TMQI ↑", "btmqi": "BTMQI ↓", "niqe": "NIQE ↓", "pixfid": "pixFID ↓"}


def existing(text: str) -> Any:
    return typer.Option(help=text, exists=True)


def main(
    folder: Annotated[Path, typer.Argument(help="The HDR images.", exists=True, file_okay=False)],
    work: Annotated[Path, typer.Option(help="Where pictures and scores are kept.")],
    unet: Annotated[Path | None, existing("A model of the vinker2021 recipe.")] = None,
    diffusion: Annotated[Path | None, existing("A model of the zhu2024 recipe.")] = None,
    btmqi_model: Annotated[Path | None, existing("The published regressor.")] = None,
    niqe_model: Annotated[Path | None, existing("The published pristine model.")] = None,
    photographs: Annotated[Path | None, existing("Ordinary photographs, for pixFID.")] = None,
    size: Annotated[int | None, typer.Option(help="Shrink the scenes to this long side.")] = None,
    only: Annotated[list[str] | None, typer.Option(help="Score this row. Default: all.")] = None,
) -> None:
    scenes = find_scenes(folder)
    if not photographs and len(scenes) != SURVEY_SIZE:
        note(f"the published rows are of {SURVEY_SIZE} images, and this folder has {len(scenes)}")
    judge = Judge(
        work / "scores", list_images(photographs) if photographs else [], niqe_model, btmqi_model
    )
    methods = dict(SHIPPED)
    if unet:
        methods["vinker2021"] = SHIPPED["unet-full-size"] | {"model": unet}
    if diffusion:
        methods["zhu2024"] = SHIPPED["diffusion-full-size"] | {"model": diffusion}
    if unknown := set(only or ()) - methods.keys():
        raise typer.BadParameter(f"{unknown.pop()} is not one of {', '.join(methods)}")
    methods = {name: methods[name] for name in only or methods}
    if size:
        scenes = [shrunk(scene, size, work / f"scenes-{size}") for scene in scenes]

    ours: dict[str, Scores] = {}
    for name, options in methods.items():
        pictures = list(mapped(scenes, work / name, options))
        if photographs:
            scores = judge.pixfid(pictures)
        else:
            pairs = zip(scenes, pictures, strict=True)
            scores = mean_scores([{name: judge.scores(*pair)} for pair in pairs])[name]
            scores["niqe"] = scores.get("published_niqe", scores["niqe"])
        ours[f"**Tonewright {name}**, {len(scenes)} images"] = scores
    published = {
        f"{name}, as published": dict(zip(("tmqi", "btmqi", "pixfid"), row, strict=True))
        for name, row in PUBLISHED.items()
    }
    print(table(ours | published, ["pixfid"] if photographs else ["tmqi", "btmqi", "niqe"]))


def shrunk(scene: Path, long_side: int, folder: Path) -> Path:
    rgb = np.asarray(read(scene))
    scale = min(long_side / max(rgb.shape[:2]), 1)
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{scene.stem}-{digest([scene])[:8]}.exr"
    write(target, cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    return target


def mapped(scenes: list[Path], folder: Path, options: dict[str, Any]) -> Iterator[Path]:
    """Every scene gets an average photograph's key, since TMQI marks down a dark night."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, scene in enumerate(scenes, 1):
        note(f"{folder.name}: {index}/{len(scenes)} {scene.name}")
        target = folder / f"{index:04}_{scene.stem}.png"
        write(target, tonemap(read(scene), metering="average", **options))
        yield target


def table(rows: dict[str, Scores], keys: list[str]) -> str:
    lines = [["Method", *(HEADINGS[key] for key in keys)], ["---", *("--:" for _ in keys)]]
    for name, scores in rows.items():
        cells = ["" if (value := scores.get(key)) is None else f"{value:.3f}" for key in keys]
        if any(cells):
            lines.append([name, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    typer.run(main)
