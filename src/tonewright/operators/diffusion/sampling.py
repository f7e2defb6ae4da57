"""Algorithm 1 of the supplement of Zhu et al. 2024, and the tiles that it runs on (its Eq. 2)."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from tonewright.arrays import Array
from tonewright.errors import InputError, TonewrightError
from tonewright.operators.diffusion.decomposition import Conditions
from tonewright.operators.diffusion.model_file import Model
from tonewright.progress import report
from tonewright.tone.spec import SIDE_MULTIPLE

# t0 / T. The noisier steps, above it, are refined.
UNREFINED_SHARE = 0.5
MAX_STEPS = 500
Window = tuple[slice, slice]


@dataclass(frozen=True)
class Sampling:
    steps: int = 20
    seed: int = 0
    refinement: bool = True
    gamma: float = 2.0
    """Multiplies the structure inside the loop."""

    def __post_init__(self) -> None:
        if not (isinstance(self.steps, Integral) and 1 <= self.steps <= MAX_STEPS):
            raise InputError(f"steps must be from 1 to {MAX_STEPS}, not {self.steps}")
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise InputError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}")


def pure_noise(channels: int, rows: int, columns: int, seed: int) -> Array:
    return np.random.default_rng(seed).standard_normal((1, channels, rows, columns), np.float32)


def timesteps(levels: int, steps: int) -> Array:
    """Evenly spaced from the noisiest down, whatever spacing the checkpoint names.

    Only there is a latent pure noise. This is the `trailing` spacing of Lin et al. 2024.
    """
    return np.rint(levels * np.arange(steps, 0, -1) / steps).astype(np.int64).clip(1) - 1


def sample(
    model: Model,
    conditions: Conditions,
    latent: Array,
    sampling: Sampling,
    on_step: Callable[[], None] = lambda: None,
) -> Array:
    """The picture's luma, from a `latent` of pure noise."""
    planes = [each[None, None] for each in conditions]
    hints = model.run("hints", *planes)
    times = timesteps(len(model.signal_shares), sampling.steps)
    shares = [*model.signal_shares[times].tolist(), 1.0]
    for index, now in enumerate(times[:, None]):
        (clean,) = model.run("denoise", latent, now, *hints)
        if sampling.refinement and sampling.steps - index > UNREFINED_SHARE * sampling.steps:
            (clean,) = model.run("refine", clean, now, *planes, np.full(1, sampling.gamma, "f4"))
        before, after = shares[index : index + 2]
        noise = (latent - math.sqrt(before) * clean) / math.sqrt(1 - before)
        latent = math.sqrt(after) * clean + math.sqrt(1 - after) * noise
        on_step()
    return model.run("finish", latent, *planes)[0][0, 0]


def spans(length: int, tile: int) -> list[tuple[slice, Array]]:
    """Each tile's place along one side, and its weights there. The last tile may be short."""
    stride = tile // 2
    rising = np.arange(stride, dtype=np.float32) / stride
    placed = []
    for start in range(0, max(length - stride, 1), stride):
        weights = np.ones(min(tile, length - start), np.float32)
        if start > 0:
            weights[:stride] = rising
        if start + tile < length:
            weights[stride:] = 1 - rising
        placed.append((slice(start, start + len(weights)), weights))
    return placed


def blend_tiles(make: Callable[[Window], Array], shape: tuple[int, int], tile: int) -> Array:
    """Make one tile at a time, so that memory does not grow with their number."""
    whole = np.zeros(shape, np.float32)
    for (rows, down), (columns, across) in itertools.product(*(spans(n, tile) for n in shape)):
        whole[rows, columns] += np.outer(down, across) * make((rows, columns))
    return whole


def generate(
    model: Model,
    conditions: Conditions,
    sampling: Sampling,
    *,
    wraps: bool = False,
    tile: int | None = None,
) -> Array:
    """Sample the luma of one picture, whose sides are multiples of `SIDE_MULTIPLE`.

    `tile` is by default the model's own.
    """
    (height, width), tile = conditions.luma.shape, tile or model.design.tile_size
    # Tiles cut from one field of noise agree where they overlap, so the blend loses no contrast.
    noise = pure_noise(*model.latent_shape(height, width), int(sampling.seed))
    shrink = height // noise.shape[2]
    margin = SIDE_MULTIPLE if wraps else 0
    shape = (height, width + 2 * margin)
    total = sampling.steps * len(spans(shape[0], tile)) * len(spans(shape[1], tile))
    done = itertools.count(1)

    def cut(plane: Array, window: Window, scale: int = 1) -> Array:
        rows, columns = window
        around = np.arange(columns.start - margin, columns.stop - margin, scale) % width
        part = plane[..., rows.start // scale : rows.stop // scale, around // scale]
        return np.ascontiguousarray(part, np.float32)

    def make(window: Window) -> Array:
        luma = sample(
            model,
            Conditions(*(cut(plane, window) for plane in conditions)),
            cut(noise, window, shrink),
            sampling,
            lambda: report("Sampling", next(done), total),
        )
        if not np.isfinite(luma).all():
            raise TonewrightError("the diffusion model is damaged: it did not give a picture")
        return luma

    return blend_tiles(make, shape, tile)[:, margin : margin + width]
