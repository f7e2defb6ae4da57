"""The training losses. Equation numbers are those of Vinker et al. 2021."""

import torch
from torch import Tensor
from torch.nn import functional as F

SCALES = 3
# The luma that one natural-log unit of light spans in the midtones of a plain exposure.
NATURAL_CONTRAST = 0.23
_PATCH = 5
_CELL = 8
_AMPLE_CONTRAST = 0.15
# An area weighs as its luminance to this power.
_BRIGHT_BIAS = 0.4
# In natural-log units. Weaker noise cannot be told from the scene's texture within one cell.
_FAINT_NOISE = 0.1
_UNSEEN = 1 / 255


def at_scales(image: Tensor) -> list[Tensor]:
    """The image at full, half and quarter size, by bicubic downscaling."""
    scaled = [image]
    for _ in range(SCALES - 1):
        scaled.append(F.interpolate(scaled[-1], scale_factor=0.5, mode="bicubic"))
    return scaled


def discriminator_loss(on_photographs: Tensor, on_renditions: Tensor) -> Tensor:
    """Eq. 2: least squares, summed over scales."""
    return ((on_photographs - 1) ** 2).mean(0).sum() + (on_renditions**2).mean(0).sum()


def adversarial_loss(on_renditions: Tensor) -> Tensor:
    """Eq. 3: least squares, summed over scales."""
    return ((on_renditions - 1) ** 2).mean(0).sum()


def structure_loss(source: Tensor, rendition: Tensor, epsilon: float = 1e-5) -> Tensor:
    """Eqs. 4 and 5, as the squared distance of standardised patches: about 2 (1 - rho) a scale."""
    total = source.new_zeros(())
    for x, y in zip(at_scales(source), at_scales(rendition), strict=True):
        x, y = x - x.mean((2, 3), keepdim=True), y - 0.5
        moments = torch.cat([x, y, x * x, y * y, x * y], 1)
        box = moments.new_full((5, 1, _PATCH, _PATCH), _PATCH**-2)
        mean_x, mean_y, xx, yy, xy = F.conv2d(moments, box, groups=5).unbind(1)
        var_x, var_y = F.relu(xx - mean_x**2), F.relu(yy - mean_y**2)
        rho = (xy - mean_x * mean_y) * torch.rsqrt((var_x + epsilon) * (var_y + epsilon))
        total = total + (var_x / (var_x + epsilon) + var_y / (var_y + epsilon) - 2 * rho).mean()
    return total


def highlight_loss(light: Tensor, rendition: Tensor) -> Tensor:
    """The share of their natural contrast that the scene's brighter parts lose.

    The structure loss ignores contrast, and to a discriminator a washed-out window is just a sky.
    """
    total = light.new_zeros(())
    for cell in (_CELL // 2, 2 * _CELL):
        wanted = _AMPLE_CONTRAST * torch.tanh(
            NATURAL_CONTRAST * _deviation(light, cell) / _AMPLE_CONTRAST
        )
        lost = F.relu(wanted - _deviation(rendition, cell)) / (wanted + _UNSEEN)
        weights = torch.softmax(_BRIGHT_BIAS * F.avg_pool2d(light, cell).flatten(1), 1)
        total = total + (weights * lost.flatten(1)).sum(1).mean()
    return total


def noise_loss(added_noise: Tensor, rendition: Tensor) -> Tensor:
    """How strongly noise that was added to the log luminance shows in the rendition."""
    variance = F.relu(_covariance(added_noise, added_noise, _CELL))
    shown = _covariance(added_noise, rendition, _CELL) * torch.rsqrt(variance + _FAINT_NOISE**2)
    return F.relu(shown - _UNSEEN).mean()


def _covariance(x: Tensor, y: Tensor, cell: int) -> Tensor:
    return F.avg_pool2d(x * y, cell) - F.avg_pool2d(x, cell) * F.avg_pool2d(y, cell)


def _deviation(image: Tensor, cell: int) -> Tensor:
    return (F.relu(_covariance(image, image, cell)) + 1e-6).sqrt()
