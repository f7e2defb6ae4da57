"""The training losses. Equation numbers are those of Vinker et al. 2021."""

import torch
from torch import Tensor
from torch.nn import functional as F

SCALES = 3
_PATCH = 5
_NOISE_CELL = 8
# Noise under this share of the light, or this far under white in the picture, goes unseen.
_FAINT_NOISE = 0.1
_UNSEEN_NOISE = 1 / 255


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
    pairs = zip(at_scales(source - 0.5), at_scales(rendition - 0.5), strict=True)
    return torch.stack([_patch_distance(x, y, epsilon) for x, y in pairs]).sum()


def _patch_distance(x: Tensor, y: Tensor, epsilon: float) -> Tensor:
    moments = torch.cat([x, y, x * x, y * y, x * y], 1)
    box = moments.new_full((5, 1, _PATCH, _PATCH), _PATCH**-2)
    mean_x, mean_y, xx, yy, xy = F.conv2d(moments, box, groups=5).unbind(1)
    var_x, var_y = (xx - mean_x**2).clamp(min=0), (yy - mean_y**2).clamp(min=0)
    rho = (xy - mean_x * mean_y) * torch.rsqrt((var_x + epsilon) * (var_y + epsilon))
    return (var_x / (var_x + epsilon) + var_y / (var_y + epsilon) - 2 * rho).mean()


def noise_loss(added_noise: Tensor, rendition: Tensor) -> Tensor:
    """How strongly noise that was added to the log luminance shows in the rendition."""

    def mean(image: Tensor) -> Tensor:
        return F.avg_pool2d(image, _NOISE_CELL)

    variance = (mean(added_noise**2) - mean(added_noise) ** 2).clamp(min=0)
    covariance = mean(added_noise * rendition) - mean(added_noise) * mean(rendition)
    return F.relu(covariance * torch.rsqrt(variance + _FAINT_NOISE**2) - _UNSEEN_NOISE).mean()
