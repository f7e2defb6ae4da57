"""A stand-in for the meter's backbone, so that no test downloads it."""

import torch
from safetensors.torch import save_file

from tonewright.training.natural.backbone import Backbone


def write_backbone(path):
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
    save_file(weights, path)
