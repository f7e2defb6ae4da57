"""`ToneMapper` gives the pictures of `tonemap`, and gradients that can be trusted."""

import copy

import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import tonewright
from tonewright import InputError, tonemap
from tonewright.metrics.guards import horizon_scene
from tonewright.nn import ToneMapper
from tonewright.tone.controls import RANGES

EVERY_CONTROL = {name: 0.4 * low + 0.6 * high for name, (low, high) in RANGES.items()}


@pytest.fixture(scope="module")
def mapper():
    return ToneMapper()


@pytest.fixture
def small(room):
    return cv2.resize(np.asarray(room, np.float32), (120, 80), interpolation=cv2.INTER_AREA)


def batch(*images):
    return torch.tensor(np.stack(images)).permute(0, 3, 1, 2)


def levels_apart(picture, plain):
    return 255 * np.abs(picture.permute(1, 2, 0).double().numpy(force=True) - plain)


def with_pixels(image, place, value):
    image = image.copy()
    image[place] = value
    return image


def ringed_sun(_):
    scene = with_pixels(horizon_scene(sun_radius=0), np.s_[149:152, 149:152], 1e6)
    return cv2.resize(scene, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_LANCZOS4).clip(0)


AWKWARD = {
    "ordinary": lambda image: image,
    "larger than the working size": lambda image: cv2.resize(image, (901, 607)),
    "one row": lambda image: image[:1],
    "one pixel": lambda image: image[:1, :1],
    "black": np.zeros_like,
    "negative": lambda image: -image,
    "partly negative": lambda image: image - np.median(image),
    "huge": lambda image: image / image.max() * 3e38,
    "tiny": lambda image: image * 1e-25,
    "one huge pixel": lambda image: with_pixels(image * 1e-3, (9, 9), 3e38),
    "a black hole": lambda image: with_pixels(image, np.s_[20:50, 30:70], 0),
    "a border": lambda image: np.pad(image, [(9, 4), (7, 30), (0, 0)]),
    "bars": lambda image: np.pad(image, [(16, 16), (0, 0), (0, 0)], constant_values=1e-7),
    "not finite": lambda image: with_pixels(image, (5, 5), [np.nan, np.inf, -np.inf]),
    "coarse codes": lambda image: np.round(image * (3 / np.median(image))),
    "a ringed sun": ringed_sun,
    "grey": lambda image: image[..., 1:2],
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_the_picture_is_that_of_tonemap_and_its_gradient_is_finite(mapper, small, kind):
    image = AWKWARD[kind](small)
    light = batch(image).requires_grad_()
    picture = mapper(light)
    assert picture.shape == light.shape
    assert levels_apart(picture[0], tonemap(image, dtype=np.float32)).max() < 1
    picture.sum().backward()
    assert light.grad.isfinite().all()


@pytest.mark.parametrize(
    "options",
    [
        EVERY_CONTROL,
        {"exposure": -1.5, "saturation": 0},
        {"preset": "interior", "shadows": 0.5},
        {"preset": "landscape", "panorama": True},
    ],
)
def test_controls_and_presets_act_as_in_tonemap(small, options):
    light = batch(small).requires_grad_()
    picture = ToneMapper(**options)(light)
    assert levels_apart(picture[0], tonemap(small, dtype=np.float32, **options)).max() < 1
    picture.sum().backward()
    assert light.grad.isfinite().all()


def test_each_image_of_a_batch_is_mapped_alone_or_to_its_match(mapper, small):
    other = small[::-1] ** 0.7 * 3
    alone, matched = mapper(batch(small, other)), mapper(batch(small, other), batch(small))
    paired = mapper(batch(small, other), batch(other, small))
    for pictures, matches in (
        (alone, [None] * 2),
        (matched, [small] * 2),
        (paired, [other, small]),
    ):
        for picture, image, match in zip(pictures, (small, other), matches, strict=True):
            assert levels_apart(picture, tonemap(image, dtype=np.float32, match=match)).max() < 1
    assert mapper(batch(small)[:0]).shape == (0, 3, 80, 120)


@pytest.mark.parametrize("options", [{}, {"preset": "interior", **EVERY_CONTROL}])
def test_with_a_match_the_gradient_is_that_of_finite_differences(small, options):
    mapper, light = ToneMapper(**options), batch(small).double()
    seeded = torch.Generator().manual_seed(0)
    grain = torch.randn(light.shape, dtype=torch.float64, generator=seeded)
    blotches = torch.randn(1, 1, 4, 6, dtype=torch.float64, generator=seeded)
    direction = grain + F.interpolate(blotches, light.shape[2:], mode="bicubic")

    def loss(step):
        return (direction * mapper(light * (1 + step * direction), light)).sum()

    step = torch.zeros((), dtype=torch.float64, requires_grad=True)
    (slope,) = torch.autograd.grad(loss(step), step)
    assert slope.item() == pytest.approx((loss(1e-6) - loss(-1e-6)).item() / 2e-6, rel=2e-3)


def test_scaling_the_light_has_no_gradient_unless_it_is_matched(mapper, small):
    light, gain = batch(small), torch.ones((), requires_grad=True)
    free, matched = (
        torch.autograd.grad(mapper(light * gain, match).mean(), gain)[0] for match in (None, light)
    )
    assert abs(free) < 1e-4 and matched > 0.05


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_the_picture_has_the_type_of_the_light(mapper, small, dtype):
    light = batch(small).to(dtype).requires_grad_()
    plain = tonemap(light[0].permute(1, 2, 0), dtype=np.float32)
    for module in (mapper, copy.deepcopy(mapper).to(dtype).train()):
        with torch.autocast("cpu"):
            picture = module(light)
        assert picture.dtype == dtype
        assert levels_apart(picture[0], plain).mean() < 1
        assert torch.autograd.grad(picture.mean(), light)[0].isfinite().all()


class SecondDevice(TorchFunctionMode):
    """Plays a GPU on the CPU: its tensors do not mix with others, and do not become arrays."""

    device = torch.device("cpu", 1)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, leaves = kwargs or {}, tree_leaves((args, kwargs))
        tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
        is_there = any(hasattr(each, "moved") for each in tensors)
        if is_there and function == torch.Tensor.device.__get__:
            return self.device
        if is_there and function in (torch.Tensor.numpy, torch.Tensor.__array__):
            assert kwargs.get("force"), "an array of a tensor on the device"
        if is_there and function != torch.Tensor.to:
            assert all(hasattr(each, "moved") or not each.ndim for each in tensors), function
        result = function(*args, **kwargs)
        if is_there or any(each is self.device for each in leaves):
            # `to` may give the very tensor that it was given, which must stay where it is.
            result = result.view_as(result) if function == torch.Tensor.to else result
            for each in tree_leaves(result):
                if isinstance(each, torch.Tensor):
                    each.moved = True
        return result


def test_no_tensor_is_left_on_the_cpu_when_the_light_is_on_another_device(small):
    mapper = ToneMapper(preset="landscape", **EVERY_CONTROL)
    light = batch(with_pixels(small, (5, 5), np.nan))
    with SecondDevice():
        moved = light.to(SecondDevice.device)
        with pytest.raises(AssertionError):
            moved + light
        assert mapper(moved).device == mapper(moved, light).device == SecondDevice.device


def test_its_weights_are_frozen(mapper):
    assert {each.requires_grad for each in mapper.parameters()} == {False}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([torch.ones(3, 8, 8)], "Nx3xHxW"),
        ([torch.ones(1, 8, 8, 3)], "Nx3xHxW"),
        ([torch.ones(1, 3, 0, 8)], "Nx3xHxW"),
        ([torch.ones(1, 3, 8, 8, dtype=torch.uint8)], "floats"),
        ([np.ones((1, 3, 8, 8))], "expected a tensor"),
        ([torch.ones(3, 3, 8, 8), torch.ones(2, 3, 8, 8)], "1 image or 3"),
        ([torch.ones(1, 3, 8, 8), torch.zeros(1, 3, 8, 8)], "all black"),
    ],
)
def test_bad_input_is_named(mapper, arguments, message):
    with pytest.raises(InputError, match=message):
        mapper(*arguments)


@pytest.mark.parametrize("options", [{"sharpen": 1}, {"exposure": 9}, {"preset": "beach"}])
def test_a_bad_setting_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        tonewright.nn.ToneMapper(**options)
