"""The steps of `tonemap`, run on tensors.

The plain code measures each image on the CPU. The same formulas then render it on its own device.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.image.conversion import as_array, as_scene
from tonewright.image.filters import area_resize
from tonewright.image.kernels.loop import Picked
from tonewright.image.panorama import settle_panorama
from tonewright.image.scene import Scene
from tonewright.nn.tensor_array import Table, TensorArray
from tonewright.operators.base import untrimmed
from tonewright.operators.natural import NaturalOperator
from tonewright.operators.registry import ModelName, operator_files
from tonewright.options import parse_choice
from tonewright.tone.adjust import adjust_field
from tonewright.tone.apply import Shader, shade
from tonewright.tone.controls import PRESETS, RANGES, Controls
from tonewright.tone.curve import BRIGHTEST
from tonewright.tone.framing import fourth_root
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced, can_despeckle, despeckle, neighbourhood, reduce
from tonewright.training.natural.model import NaturalModel, load_natural


class ToneMapper(nn.Module):
    """Nx3xHxW or Nx1xHxW linear Rec. 709 light, in any unit, to sRGB from 0 to 1.

    The result has the light's shape, type and device, and is differentiable in it.
    `preset`, `panorama` and `model` are as in `tonemap`, and so are the `controls`, but `sharpen`.
    """

    def __init__(
        self,
        *,
        preset: str | None = None,
        panorama: bool | None = None,
        model: ModelName = None,
        **controls: float,
    ) -> None:
        super().__init__()
        if unknown := [name for name in controls if name not in RANGES]:
            raise InputError(f"unknown control {unknown[0]!r}; choose from {', '.join(RANGES)}")
        self.controls, self.panorama = Controls(**controls), panorama
        self.preset = None if preset is None else parse_choice("preset", preset, tuple(PRESETS))
        self.networks, self.spec = load_natural(Path(model or operator_files("natural", None)[0]))

    def forward(self, light: Tensor, match: Tensor | None = None) -> Tensor:
        """`match` holds one image, or one for each, whose curve and global quantities are used."""
        # Half precision cannot hold a scene's range, or tell one level of its picture.
        precise = _checked_batch(light).to(torch.promote_types(light.dtype, torch.float32))
        if match is not None and len(_checked_batch(match)) not in (1, len(light)):
            raise InputError(f"match must hold 1 image or {len(light)}, not {len(match)}")
        if not len(light):
            return light.clone()
        operator = NaturalOperator(_Networks(self.networks, precise), self.spec)
        with torch.autocast(light.device.type, enabled=False):
            held = [None] if match is None else [self._metered(operator, each) for each in match]
            pictures = torch.stack(
                list(map(partial(self._picture, operator), precise, cycle(held)))
            )
        return (pictures if light.shape[1] == 3 else pictures[:, 1:2]).to(light.dtype)

    def extra_repr(self) -> str:
        return f"preset={self.preset!r}, {self.controls}"

    def _scene(self, image: Tensor | Array) -> Scene:
        return settle_panorama(replace(as_scene(image), preset=self.preset), self.panorama)

    def _metered(self, operator: NaturalOperator, match: Tensor) -> Metering:
        scene = reduce(self._scene(match.permute(1, 2, 0)), untrimmed(self.spec))
        if not scene.coverage.any():
            raise InputError("the image to match is all black")
        return operator.meter(scene)

    def _picture(self, operator: NaturalOperator, light: Tensor, held: Metering | None) -> Tensor:
        given = as_array(light.permute(1, 2, 0).contiguous())
        source = self._scene(given)
        scene = reduce(source, self.spec if held is None else untrimmed(self.spec))
        metering = held or operator.meter(scene)
        scene, white = replace(scene, curve=metering.curve), metering.curve.white

        # With white as the unit, no step of the gradient overflows.
        light = (light / white).clamp(-BRIGHTEST, BRIGHTEST).expand(3, -1, -1)
        light = _with_repairs(light, given, source.rgb, white)
        luminance, is_lit = _working_luminance(light, scene)
        level = 1 if held else _level(luminance, scene)
        surroundings = (light.new_tensor(scene.luminance) / white).clamp(max=BRIGHTEST)
        relative = replace(
            scene,
            luminance=TensorArray(torch.where(is_lit, luminance / level, surroundings)),  # type: ignore[arg-type]
            curve=replace(scene.curve, white=1.0),
            code=scene.code / white,
        )
        field = operator.locked(relative, replace(metering, curve=relative.curve))
        field = adjust_field(self.controls, field)

        rows, columns = (slice(0, side) for side in given.shape[:2])
        shader = Shader(source.rgb, None, field, scene, self.controls, columns, None)
        light = _with_repairs(light, source.rgb, shader.light(rows), white) / level
        arguments = (*shader.constants, None, None, *shader.maps(rows))
        planes: Any = [TensorArray(plane) for plane in light]
        planes = shade(planes, None, *(_as_argument(each, light) for each in arguments))
        return torch.stack([plane.tensor for plane in planes])


@dataclass(frozen=True)
class _Networks:
    """`operators.natural.Networks`, on the device and in the precision of `like`."""

    model: NaturalModel
    like: Tensor

    @torch.no_grad()
    def key(self, thumbnails: Array, ranks: Array, stars: Array) -> float:
        inputs = map(self.like.new_tensor, (thumbnails, ranks, stars))
        return self._run(self.model.meter, *inputs).item()

    def render(self, light: Any, ranks: Array, aim: Array) -> tuple[Any, float]:
        luma, contrast = self._run(
            self.model.generator, light.tensor, *map(self.like.new_tensor, (ranks, aim))
        )
        return TensorArray(luma), contrast.item()

    def _run(self, network: nn.Module, *inputs: Tensor) -> Any:
        weights = {name: each.to(self.like) for name, each in network.named_parameters()}
        return functional_call(network, weights, inputs)


def _checked_batch(images: Tensor) -> Tensor:
    if not isinstance(images, Tensor):
        raise InputError(f"expected a tensor, not this {type(images).__name__}")
    if images.ndim != 4 or images.shape[1] not in (1, 3) or 0 in images.shape[2:]:
        raise InputError(f"expected Nx3xHxW or Nx1xHxW light, not shape {tuple(images.shape)}")
    if not images.is_floating_point():
        raise InputError(f"expected linear light as floats, not {images.dtype}")
    return images


def _with_repairs(light: Tensor, before: Array, after: Array, white: float) -> Tensor:
    """Take over the values that the plain code replaced. They get no gradient."""
    if np.may_share_memory(before, after):
        return light
    is_new = torch.tensor(after != before, device=light.device).permute(2, 0, 1)
    new = light.new_tensor(np.ascontiguousarray(after)).permute(2, 0, 1) / white
    return torch.where(is_new, new.clamp(-BRIGHTEST, BRIGHTEST), light)


def _working_luminance(light: Tensor, scene: Reduced) -> tuple[Tensor, Tensor]:
    """`scene.luminance` with a gradient, and where it is so: black pixels are not averaged."""
    planes: Any = [TensorArray(plane[scene.window]) for plane in light]
    root: Any = fourth_root(planes, None)
    weight = TensorArray((root.tensor > 0).to(light.dtype))
    if can_despeckle(root.shape, scene.wraps):
        padded = np.pad(root, [(1, 1), (0, 0)], "reflect")
        padded = np.pad(padded, [(0, 0), (1, 1)], "wrap" if scene.wraps else "reflect")
        root = despeckle(*neighbourhood(padded))
    resize: Any = area_resize
    total, count = (resize(each, *scene.coverage.shape).tensor for each in (root * weight, weight))
    return (total / torch.where(count > 0, count, 1)) ** 4, count > 0


def _level(luminance: Tensor, scene: Reduced) -> Tensor:
    """1, with the gradient of the scene's overall level, which the picture does not follow.

    Without it, an optimiser would brighten the light for ever to brighten the picture.
    """
    shares = luminance.new_tensor(scene.coverage) / (luminance.detach() + 1 / scene.curve.lam)
    total = (shares * luminance).sum() + 1e-12
    return total / total.detach()


def _as_argument(value: Any, like: Tensor) -> Any:
    """What a formula gets in place of one argument of `kernels.loop.run`."""
    if isinstance(value, Picked):
        return value.array.take(value.rows, 0)
    if not isinstance(value, np.ndarray) or value.ndim == 2:
        return value
    return Table(like.new_tensor(value)) if value.ndim == 1 else value.ravel().tolist()
