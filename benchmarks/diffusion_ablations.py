"""What the diffusion model earns: its scores beside the same pipeline with parts left out.

    python benchmarks/diffusion_ablations.py DATA_FOLDER [--run RUN_FOLDER ...]

The data folder has hdr/test and ldr/reference. Scenes get the average key.
Without `--run`, the shipped weights are measured
against their targets. With it, each finished run is measured before and after stage 2.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer
from trials import measure_range

from tonewright import Scene, read
from tonewright.arrays import Array
from tonewright.io.read.reader import find_images
from tonewright.metrics import niqe, tmqi
from tonewright.metrics.guards import horizon_scene, measure_sky
from tonewright.operators.diffusion.decomposition import Conditions, conditions_of
from tonewright.operators.diffusion.exposure import expose
from tonewright.operators.diffusion.operator import DiffusionOperator, lift_sample
from tonewright.operators.registry import load_operator
from tonewright.pipeline import render
from tonewright.tone.controls import Controls
from tonewright.tone.field import ToneField
from tonewright.tone.reduce import Reduced

LEAST_TMQI, LEAST_GAIN = 0.925, 0.01
# In 8-bit levels. The first is the mean deviation of photographs.
DEVIATIONS = (11, 21, 42, 47, 52, 63)
# Each column's format, and the range that a guard allows it.
COLUMNS = {
    "TMQI": (".4f", LEAST_TMQI, 1),
    "Fidelity": (".3f", 0, 1),
    "Naturalness": (".3f", 0, 1),
    "NIQE": (".2f", 0, np.inf),
    "% clipped": (".2f", 0, 1),
    "% black": (".2f", 0, 2),
    "1st percentile": (".0f", 0, 25),
    "99th": (".0f", 225, 255),
    "Halo": (".1f", 0, 4),
    "Sky noise": (".1f", 0, 2.5),
}
CROP_SIDE = 192


@dataclass(frozen=True)
class NoModel(DiffusionOperator):
    """The last line of Algorithm 1, with the luma condition as its mean."""

    deviation: float = 0.0

    def paint(self, conditions: Conditions, *, wraps: bool) -> Array:
        return conditions.luma + self.deviation * conditions.structure


class CurveAlone(DiffusionOperator):
    """The luma condition before its blur, which is a global operator."""

    def __call__(self, scene: Reduced) -> ToneField:
        exposed = expose(scene, self.load_meter())
        return lift_sample(exposed, exposed.luma)


def measure(operator: DiffusionOperator, scenes: Sequence[Scene]) -> list[float]:
    scores = []
    for scene in scenes:
        picture = render(replace(scene, exposure=None, preset="average"), operator, Controls())
        scores.append([*tmqi(scene.rgb, picture), niqe(picture), *measure_range(picture)])
    sky = measure_sky(render(Scene(horizon_scene(sky_noise=0.02)), operator, Controls()))
    return [*np.mean(scores, axis=0), sky.halo, sky.noise]


def print_table(operators: dict[str, DiffusionOperator], data: Path) -> list[list[float]]:
    scenes, rows = [read(path) for path in find_images(data / "hdr/test")], []
    print(f"| | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, operator in operators.items():
        rows.append(measure(operator, scenes))
        cells = map(format, rows[-1], (form for form, *_ in COLUMNS.values()))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return rows


def refinement_errors(operator: DiffusionOperator, photographs: Sequence[Array]) -> list[float]:
    """RMS errors of a photograph's latent, which has unit size, halfway up the refined steps.

    They are those of the denoiser's guess, of that guess refined, and of the true latent refined.
    """
    import torch

    network, errors = operator.model, []
    now, rng = torch.tensor([750]), torch.Generator().manual_seed(0)
    signal, spread = network.mixture(now)
    for photograph in photographs:
        planes = (photograph, *conditions_of(photograph, network.design.blur))
        image, structure, luma = (torch.from_numpy(each)[None, None] for each in planes)
        clean = network.autoencoder.encode(image, luma)
        noisy = signal * clean + spread * torch.randn(clean.shape, generator=rng)
        guess = network.denoise(noisy, now, *network.hints(structure, luma))
        refined = [network.refine(each, now, structure, luma, 1) for each in (guess, clean)]
        errors.append([(each - clean).square().mean().item() for each in (guess, *refined)])
    return np.sqrt(np.mean(errors, axis=0)).tolist()


def middle_of(path: Path) -> Array:
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) / np.float32(255)
    top, left = ((side - CROP_SIDE) // 2 for side in grey.shape)
    return grey[top : top + CROP_SIDE, left : left + CROP_SIDE].copy()


def stages(data: Path, runs: Sequence[Path]) -> None:
    operators = {
        f"{run.name}, stage {stage}": load_operator(
            "diffusion", run / f"{name}.safetensors", device="cpu"
        )
        for run in runs
        for stage, name in enumerate(("stage1", "model"), 1)
    }
    print_table(operators, data)
    photographs = [middle_of(path) for path in find_images(data / "ldr/reference", recursive=True)]
    print("\n| Latent error | Guess | Guess, refined | Truth, refined |\n|---|--:|--:|--:|")
    for name, operator in operators.items():
        errors = refinement_errors(operator, photographs)
        print(f"| {name} | {' | '.join(f'{each:.3f}' for each in errors)} |")


def shipped(data: Path) -> None:
    complete = load_operator("diffusion")
    rows = print_table(
        {
            "Complete": complete,
            "No refinement": replace(
                complete, sampling=replace(complete.sampling, refinement=False)
            ),
            **{
                f"No model, deviation {levels} levels": NoModel(
                    complete.model, complete.load_meter, deviation=levels / 255
                )
                for levels in DEVIATIONS
            },
            "No model, the curve unblurred": CurveAlone(complete.model, complete.load_meter),
        },
        data,
    )
    gain = rows[0][0] - max(row[0] for row in rows[2:])
    print(f"\nThe model adds {gain:.4f} to the best row without it.")
    limits = zip(COLUMNS.items(), rows[0], strict=True)
    missed = [name for (name, (_, least, most)), value in limits if not least <= value <= most]
    if missed := missed + ["the gain"] * int(gain < LEAST_GAIN):
        raise SystemExit(f"targets missed: {', '.join(missed)}")


def main(
    data: Path, run: Annotated[list[Path] | None, typer.Option(help="A finished run.")] = None
) -> None:
    if run:
        stages(data, run)
    else:
        shipped(data)


if __name__ == "__main__":
    typer.run(main)
