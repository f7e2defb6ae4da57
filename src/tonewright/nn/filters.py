"""The filters of `image.filters`, for tensors. Importing this registers them."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tonewright.arrays import Pixels
from tonewright.image import filters
from tonewright.image.shrink import area_shares
from tonewright.nn.tensor_array import TensorArray, pad


def _pooled(pool: Callable[..., Tensor], plane: TensorArray, side: int) -> TensorArray:
    padded = pad(plane, [(side // 2, side // 2)] * 2, "reflect").tensor[None]
    return plane.holding(pool(pool(padded, (side, 1), 1), (1, side), 1)[0])


@filters.window_mean.register
def _window_mean(plane: TensorArray, side: int) -> TensorArray:
    return _pooled(F.avg_pool2d, plane, side)


@filters.window_sum.register
def _window_sum(plane: TensorArray, side: int) -> TensorArray:
    return _window_mean(plane, side) * side**2


@filters.window_max.register
def _window_max(plane: TensorArray, side: int) -> TensorArray:
    return _pooled(F.max_pool2d, plane, side)


@filters.window_min.register
def _window_min(plane: TensorArray, side: int) -> TensorArray:
    return -1 * _window_max(-1 * plane, side)


@filters.area_resize.register
def _area_resize(plane: TensorArray, rows: int, columns: int) -> TensorArray:
    # Not as a matrix product, which a GPU may be set to round to 10 bits.
    for axis, count in enumerate((rows, columns)):
        if count != (side := plane.shape[axis]):
            _, shares = area_shares(slice(0, side), side, count)
            taps = int(np.count_nonzero(shares, axis=1).max())
            places = np.minimum((shares > 0).argmax(axis=1), side - taps)[:, None] + np.arange(taps)
            weights = np.take_along_axis(shares, places, 1)
            taken = plane.take(places.ravel(), axis).tensor.unflatten(axis, places.shape)
            weighted = TensorArray(taken) * (weights if axis else weights[..., None])
            plane = TensorArray(weighted.tensor.sum(axis + 1))
    return plane


@filters.nearest_resize.register
def _nearest_resize(plane: TensorArray, rows: int, columns: int) -> TensorArray:
    for axis, count in enumerate((rows, columns)):
        places = np.arange(plane.shape[axis], dtype=np.float32)[None]
        plane = plane.take(filters.nearest_resize(places, 1, count)[0].astype(np.int64), axis)
    return plane


@filters.gaussian_blur.register
def _gaussian_blur(padded: TensorArray, reach: int, sigma: float) -> TensorArray:
    image, taps = padded.tensor, padded.operand(cv2.getGaussianKernel(2 * reach + 1, sigma)[:, 0])
    for axis in (0, 1):
        image = (image.unfold(axis, len(taps), 1) * taps).sum(-1)
    return padded.holding(image)


@filters.sample.register
def _sample(plane: TensorArray, rows: TensorArray, columns: Pixels) -> TensorArray:
    places = zip((columns, rows), plane.shape[::-1], strict=True)
    grid = torch.stack([plane.operand(each) * (2 / (side - 1)) - 1 for each, side in places], -1)
    return plane.holding(
        F.grid_sample(plane.tensor[None, None], grid[None], align_corners=True)[0, 0]
    )
