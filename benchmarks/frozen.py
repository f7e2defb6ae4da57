"""What `natural` earns by its networks: each is frozen at its mean output in turn.

python benchmarks/frozen.py DATA_FOLDER [--model FILE]
"""

from pathlib import Path

import numpy as np
import torch
import typer
from preference import form, levels, picture
from torch import Tensor, nn
from trials import delta_e

from tonewright import read
from tonewright.arrays import Array
from tonewright.metrics.tmqi import tmqi
from tonewright.operators.natural import NaturalOperator
from tonewright.operators.registry import SHIPPED_MODELS
from tonewright.pipeline import render
from tonewright.tone.controls import Controls
from tonewright.training.natural.model import load_natural


def main(data: Path, model: Path = SHIPPED_MODELS / "natural.onnx") -> None:
    networks, spec = load_natural(model)
    operator, paths = NaturalOperator(networks, spec), sorted(data.glob("survey/*.exr"))
    scenes = [read(path) for path in paths]
    wanted = [picture(path.with_suffix(".jpg")) for path in paths]
    parts = {"U-Net": networks.generator.head, "Meter": networks.meter}
    seen: dict[nn.Module, list[Tensor]] = {part: [] for part in parts.values()}

    def pictures(hook: object, *modules: nn.Module) -> list[Array]:
        handles = [module.register_forward_hook(hook) for module in modules]
        shown = [render(scene, operator, Controls()) for scene in scenes]
        for handle in handles:
            handle.remove()
        return shown

    def frozen(module: nn.Module, _: object, output: Tensor) -> Tensor:
        return output * 0 + torch.stack(seen[module]).mean()

    complete = pictures(lambda module, _, output: seen[module].append(output.mean()), *seen)
    variants = {"Complete": complete, "Both frozen": pictures(frozen, *seen)}
    variants |= {f"{name} frozen": pictures(frozen, part) for name, part in parts.items()}
    print("| Variant | Moved | Delta E, mean | Worst | TMQI | Form |\n|---" + "|--:" * 5 + "|")
    for name, shown in variants.items():
        moved = np.mean(list(map(levels, shown, complete)))
        distances = [each.mean() for each in map(delta_e, shown, wanted)]
        quality = np.mean([each.tmqi for each in map(tmqi, scenes, shown)])
        forms = np.median([form(ours) / form(his) for ours, his in zip(shown, wanted, strict=True)])
        figures = f"{moved:.1f} | {np.mean(distances):.1f} | {max(distances):.1f} | {quality:.3f}"
        print(f"| {name} | {figures} | {forms:.2f} |")


if __name__ == "__main__":
    typer.run(main)
