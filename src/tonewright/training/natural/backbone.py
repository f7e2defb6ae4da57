"""MobileNetV3-Large (Howard et al. 2019), frozen, which tells the meter what a scene shows."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FEATURES = 960
# Each block's kernel, stride, inner, squeezed and output channels. The first six use ReLU.
_BLOCKS = (
    (3, 1, 16, 0, 16),
    (3, 2, 64, 0, 24),
    (3, 1, 72, 0, 24),
    (5, 2, 72, 24, 40),
    (5, 1, 120, 32, 40),
    (5, 1, 120, 32, 40),
    (3, 2, 240, 0, 80),
    (3, 1, 200, 0, 80),
    (3, 1, 184, 0, 80),
    (3, 1, 184, 0, 80),
    (3, 1, 480, 120, 112),
    (3, 1, 672, 168, 112),
    (5, 2, 672, 168, 160),
    (5, 1, 960, 240, 160),
    (5, 1, 960, 240, 160),
)
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# timm's name for each convolution of a block, in running order, and for the norm that follows it.
_FIRST_BLOCK = {"conv_dw": "bn1", "conv_pw": "bn2"}
_LATER_BLOCK = {
    "conv_pw": "bn1",
    "conv_dw": "bn2",
    "se.conv_reduce": "",
    "se.conv_expand": "",
    "conv_pwl": "bn3",
}


class Backbone(nn.Sequential):
    """Bx3xHxW pictures from 0 to 1, to B x `FEATURES`."""

    def __init__(self) -> None:
        layers: list[nn.Module] = [nn.Conv2d(3, 16, 3, 2, 1), nn.Hardswish()]
        channels = 16
        for index, design in enumerate(_BLOCKS):
            layers.append(_Bottleneck(channels, *design, nn.ReLU if index < 6 else nn.Hardswish))
            channels = design[-1]
        super().__init__(*layers, nn.Conv2d(channels, FEATURES, 1), nn.Hardswish())
        self.requires_grad_(False)

    def forward(self, input: Tensor) -> Tensor:
        mean, deviation = (
            input.new_tensor(each).view(3, 1, 1) for each in (_IMAGENET_MEAN, _IMAGENET_DEVIATION)
        )
        return super().forward((input - mean) / deviation).mean((2, 3))

    def load_timm(self, weights: Mapping[str, Tensor]) -> None:
        """Take timm's `mobilenetv3_large_100`, with each batch norm folded into its convolution."""
        first, *blocks, last = sorted({name[:11] for name in weights if name.startswith("blocks.")})
        names = [("conv_stem", "bn1")]
        for block, parts in [(first, _FIRST_BLOCK), *((each, _LATER_BLOCK) for each in blocks)]:
            names += [(block + conv, norm and block + norm) for conv, norm in parts.items()]
        names = [each for each in names if f"{each[0]}.weight" in weights]
        names.append((f"{last}conv", f"{last}bn1"))
        layers = [each for each in self.modules() if isinstance(each, nn.Conv2d)]
        for layer, (conv, norm) in zip(layers, names, strict=True):
            weight, bias = weights[f"{conv}.weight"], weights[f"{norm or conv}.bias"]
            if norm:
                gain = weights[f"{norm}.weight"] * torch.rsqrt(
                    weights[f"{norm}.running_var"] + 1e-5
                )
                weight = weight * gain.view(-1, 1, 1, 1)
                bias = bias - gain * weights[f"{norm}.running_mean"]
            layer.load_state_dict({"weight": weight, "bias": bias})


class _Bottleneck(nn.Sequential):
    def __init__(
        self,
        inputs: int,
        kernel: int,
        stride: int,
        inner: int,
        squeezed: int,
        outputs: int,
        activation: type[nn.Module],
    ) -> None:
        super().__init__(
            *([nn.Conv2d(inputs, inner, 1), activation()] if inner != inputs else []),
            nn.Conv2d(inner, inner, kernel, stride, kernel // 2, groups=inner),
            activation(),
            *([_SqueezeExcite(inner, squeezed)] if squeezed else []),
            nn.Conv2d(inner, outputs, 1),
        )
        self.is_residual = stride == 1 and inputs == outputs

    def forward(self, input: Tensor) -> Tensor:
        output = super().forward(input)
        return output + input if self.is_residual else output


class _SqueezeExcite(nn.Sequential):
    def __init__(self, channels: int, squeezed: int) -> None:
        narrow, widen = nn.Conv2d(channels, squeezed, 1), nn.Conv2d(squeezed, channels, 1)
        super().__init__(narrow, nn.ReLU(), widen, nn.Hardsigmoid())

    def forward(self, input: Tensor) -> Tensor:
        return input * super().forward(F.adaptive_avg_pool2d(input, 1))
