"""What `natural` earns by its networks: each part is frozen at its mean output in turn.

    python benchmarks/frozen.py DATA_FOLDER RUN_FOLDER PANORAMA_FOLDER

The run is `tonewright train natural`'s. The panoramas must be ones that it never saw.
"""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import typer
from preference import form, levels, picture
from safetensors.torch import load_file
from torch import Tensor, nn

from tonewright import Scene, read
from tonewright.image.panorama import perspective_view
from tonewright.image.rgb import srgb_to_linear
from tonewright.io.read.reader import find_images
from tonewright.metrics import tmqi
from tonewright.pipeline import render
from tonewright.tone.controls import Controls
from tonewright.training.adversarial import build_generator
from tonewright.training.natural import NaturalGenerator
from tonewright.training.recipe import Recipe, load_recipe
from tonewright.training.validation import as_operator

AVERAGE = "networks/average."
Hook = Callable[[nn.Module, object, Tensor], object]


def main(data: Path, run: Path, panoramas: Path) -> None:
    recipe = load_recipe("natural")
    assert isinstance(recipe, Recipe)
    generator = build_generator(recipe)
    assert isinstance(generator, NaturalGenerator)
    stored = load_file(run / "checkpoint.safetensors").items()
    generator.load_state_dict(
        {k.removeprefix(AVERAGE): v for k, v in stored if k.startswith(AVERAGE)}
    )
    operator = as_operator(generator, recipe.generator.spec)

    views = [
        perspective_view(np.asarray(read(path)), 384, yaw, 0, math.radians(90))
        for path in find_images(panoramas)
        for yaw in (0, math.pi)
    ]
    pairs = sorted(data.glob("pairs/*.exr"))
    photographs = [picture(path) for path in find_images(data / "ldr/reference")[::5]]
    scenes = [
        views,
        [np.asarray(read(path)) for path in pairs],
        [srgb_to_linear(each / np.float32(255)) for each in photographs],
    ]
    wanted = [None, [picture(path.with_suffix(".jpg")) for path in pairs], photographs]

    def pictures(hooks: dict[nn.Module, Hook]) -> list[list[np.ndarray]]:
        handles = [module.register_forward_hook(hook) for module, hook in hooks.items()]
        shown = [[render(Scene(rgb), operator, Controls()) for rgb in each] for each in scenes]
        for handle in handles:
            handle.remove()
        return shown

    meter, night = [generator.meter.choose], [generator.night.choose]
    reader = [generator.reader.for_image, generator.reader.for_knots]
    seen: dict[nn.Module, list[Tensor]] = {module: [] for module in meter + night + reader}
    complete = pictures({module: lambda each, _, out: seen[each].append(out) for module in seen})
    wanted[0] = complete[0]

    def frozen(modules: list[nn.Module]) -> dict[nn.Module, Hook]:
        return {module: lambda each, *_: torch.stack(seen[each]).mean(0) for module in modules}

    variants = {
        "Complete": {},
        "Light meter frozen": frozen(meter),
        "Night detector frozen": frozen(night),
        "Local exposure and detail frozen": frozen(reader),
        "All three frozen": frozen(meter + night + reader),
        "Local exposure and detail untrained": {
            module: lambda _, __, out: out * 0 for module in reader
        },
        "No contrast within regions": {
            generator.reader: lambda _, __, out: out._replace(contrast=out.contrast * 0)
        },
    }
    print("| Variant | Moved | TMQI | Form | No unit | Photographs |\n|---" + "|--:" * 5 + "|")
    for name, hooks in variants.items():
        shown = pictures(hooks) if hooks else complete
        moved, unitless, ordinary = (
            np.mean(list(map(levels, *each))) for each in zip(shown, wanted, strict=True)
        )
        quality = np.mean([tmqi(*pair).tmqi for pair in zip(views, shown[0], strict=True)])
        forms = np.mean([form(each) for each in shown[0]])
        figures = f"{moved:.1f} | {quality:.3f} | {forms:.2f} | {unitless:.1f} | {ordinary:.1f}"
        print(f"| {name} | {figures} |")


if __name__ == "__main__":
    typer.run(main)
