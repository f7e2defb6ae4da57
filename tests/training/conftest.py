import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import tonewright
from tonewright.metrics.guards import octave_noise
from tonewright.training.natural.backbone import Backbone

TINY_RECIPE = """
format_version = 3
method = "natural"
[generator]
widths = [4, 4, 8]
working_size = 128
[meter]
backbone = "backbone.safetensors"
examples = 40
[data]
view_size = 64
photo_contrast = 0
[schedule]
steps = 30
batch_size = 2
learning_rate = 1e-2
checkpoint_every = 5
validate_every = 20
"""


def timm_weights():
    """Random weights for the backbone, named and shaped as timm's file has them."""
    torch.manual_seed(0)
    stem, _, *blocks, last, _ = Backbone()
    stages = [
        (stage, index) for stage, count in enumerate([1, 2, 3, 4, 2, 3]) for index in range(count)
    ]
    layers = [("conv_stem", "bn1", stem), ("blocks.6.0.conv", "blocks.6.0.bn1", last)]
    for (stage, index), block in zip(stages, blocks, strict=True):
        prefix = f"blocks.{stage}.{index}."
        own = [each for each in block if isinstance(each, torch.nn.Conv2d)]
        names = ["conv_pw", "conv_dw", "conv_pwl"] if stage else ["conv_dw", "conv_pw"]
        layers += [(prefix + name, f"{prefix}bn{n + 1}", own[n]) for n, name in enumerate(names)]
        for each in (each for each in block if isinstance(each, torch.nn.Sequential)):
            layers += [
                (f"{prefix}se.conv_reduce", "", each[0]),
                (f"{prefix}se.conv_expand", "", each[2]),
            ]
    weights = {}
    for name, norm, layer in layers:
        weights |= {f"{name}.weight": layer.weight, f"{norm or name}.bias": layer.bias}
        for part in ("weight", "running_mean", "running_var") if norm else ():
            weights[f"{norm}.{part}"] = 0.5 + torch.rand_like(layer.bias)
    return weights


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A folder with a tiny recipe, HDR images (one a panorama) and photographs."""
    root = tmp_path_factory.mktemp("workshop")
    (root / "hdr/panoramas").mkdir(parents=True)
    (root / "ldr").mkdir()
    (root / "tiny.toml").write_text(TINY_RECIPE)
    save_file(timm_weights(), root / "backbone.safetensors")
    rng = np.random.default_rng(0)
    for name, width in [("a.exr", 200), ("b.hdr", 220), ("panoramas/c.exr", 360)]:
        light = np.exp(2 * octave_noise(180, width, rng)).astype(np.float32)
        tonewright.write(root / "hdr" / name, np.dstack([light] * 3))
    for index in range(3):
        photograph = (170 + 35 * octave_noise(90, 120, rng)).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(root / f"ldr/{index}.jpg"), photograph)
    return root
