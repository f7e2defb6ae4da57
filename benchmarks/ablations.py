"""Rerun the ablations of Vinker et al. 2021, each as a few settings on top of one recipe.

    python benchmarks/ablations.py DATA_FOLDER --work FOLDER

The data folder has hdr/train, hdr/test, ldr/train and ldr/reference. A stopped run resumes, and
`--recipe vinker2021 --no-short` gives the paper's own size and schedule.
"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from tonewright import read, tonemap
from tonewright.cli.console import note
from tonewright.image.rgb import linear_to_srgb
from tonewright.io.read.reader import find_images
from tonewright.metrics import tmqi
from tonewright.metrics.pixfid import Inception, Reference
from tonewright.training.methods import ONNX_MODEL
from tonewright.training.recipe import AdversarialRecipe, load_recipe
from tonewright.training.trainer import train

Settings = dict[str, dict[str, Any]]

ABLATIONS: dict[str, Settings] = {
    "complete": {},
    "fixed lambda": {"generator": {"compression": "fixed"}},
    "no normalisation": {"generator": {"compression": "raw"}},
    "no square root": {"generator": {"square_root": False, "square": False}},
    "one discriminator": {"discriminator": {"scales": 1}},
    "DCGAN discriminator": {"discriminator": {"kind": "dcgan", "scales": 1}},
    "no adversarial loss": {"loss": {"adversarial": 0}},
    "no structure loss": {"loss": {"structure": 0}},
}
SHORT_BUDGET: Settings = {
    "generator": {"width": 8, "stretch": True, "square": False},
    "data": {
        "view_size": 128,
        "validation_share": 0.1,
        "photo_mean": [90, 140],
        "photo_contrast": [17, 28],
        "range_power": [1, 1.35],
    },
    "schedule": {
        "pretrain_steps": 100,
        "steps": 400,
        "batch_size": 4,
        "learning_rate": 1e-3,
        "halve_rate_every": 200,
        "validate_every": 1000,
    },
}


def changed(recipe: AdversarialRecipe, seed: int, *changes: Settings) -> AdversarialRecipe:
    settings = recipe.model_dump() | {"seed": seed}
    for change in changes:
        for section, values in change.items():
            settings[section] |= values
    return AdversarialRecipe.model_validate(settings)


def main(
    data: Path,
    work: Annotated[Path, typer.Option(help="Where the runs are kept.")],
    recipe: str = "unet",
    seed: Annotated[list[int] | None, typer.Option(help="Default: 0 and 1.")] = None,
    short: Annotated[bool, typer.Option(help="Cut the schedule to minutes on a CPU.")] = True,
) -> None:
    base = load_recipe(recipe)
    work /= Path(recipe).stem + ("-short" if short else "")
    models: dict[str, list[Path]] = {name: [] for name in ABLATIONS}
    for each_seed in seed or [0, 1]:
        for name, change in ABLATIONS.items():
            run = work / f"{name.replace(' ', '-')}-{each_seed}"
            note(run.name)
            if not (run / ONNX_MODEL).exists():
                variant = changed(base, each_seed, change, SHORT_BUDGET if short else {})
                train(variant, data / "hdr/train", data / "ldr/train", run)
            models[name].append(run / ONNX_MODEL)

    scenes = [np.asarray(read(path)) for path in find_images(data / "hdr/test")]
    describe = Inception()
    photographs = (np.asarray(read(path)) for path in find_images(data / "ldr/reference"))
    reference = Reference(describe(linear_to_srgb(each.clip(0, 1))) for each in photographs)

    def scores(model: Path) -> tuple[float, float]:
        pictures = [tonemap(scene, model=model) for scene in scenes]
        quality = np.mean([tmqi(*pair).tmqi for pair in zip(scenes, pictures, strict=True)])
        return float(quality), reference.pixfid(map(describe, pictures), resamples=0).pixfid

    print("| Variant | TMQI, each seed | pixFID, each seed |\n|---|---|---|")
    for name, runs in models.items():
        qualities, distances = zip(*map(scores, runs), strict=True)
        cells = [", ".join(f"{value:.3f}" for value in each) for each in (qualities, distances)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
