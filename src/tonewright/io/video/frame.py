"""A decoded frame, whose linear light is made at the size that each step needs."""

from dataclasses import dataclass

import cv2
import numpy as np

from tonewright.arrays import Array, Planes
from tonewright.image.kernels.loop import run
from tonewright.image.rows import Image, whole_pair
from tonewright.image.scene import Scene, StreamedScene
from tonewright.io.metadata.exif import upright
from tonewright.io.video.colour import Coding

Siting = tuple[float, float]
"""How many pixels a chroma sample lies to the right of, and below, the middle of its block."""

SITINGS: dict[str, Siting] = {
    "center": (0, 0),
    "left": (-0.5, 0),
    "top": (0, -0.5),
    "topleft": (-0.5, -0.5),
    "bottom": (0, 0.5),
    "bottomleft": (-0.5, 0.5),
}


@dataclass(frozen=True)
class BlockPicture:
    """A 4:2:0 frame that is mapped by blocks of 2x2 pixels, which halves the cost.

    The four share their chroma, so they lie on a line from the darkest to the brightest. Only
    those two ends are tone-mapped, and the others keep their places between them.
    """

    luma: Array
    """The frame's own code values."""
    end_codes: Array
    """`block_ends` of those."""
    ends: Image
    """The display RGB of those ends."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.luma.shape, 3)


@dataclass(frozen=True)
class Frame:
    """Its planes are as the clip stores them: Y, Cb and Cr or G, B and R, and then any alpha."""

    planes: list[Array]
    coding: Coding
    siting: Siting
    orientation: int
    shape: tuple[int, int]
    """The clip's, upright and in square pixels. A frame of another size is stretched to it."""
    time: int
    duration: int
    """0 if unknown."""

    def streamed(self, shape: tuple[int, int] | None = None) -> StreamedScene:
        """Its light at its own size, or shrunk to `shape` for metering."""
        height, width = shape or self.shape
        size = (height, width) if self.orientation > 4 else (width, height)
        # Half a pixel is nothing to a frame that is shrunk.
        planes = self.planes if shape else self._sited(SITINGS["center"])
        planes = [_turned(_resized(plane, size), self.orientation) for plane in planes]
        return StreamedScene(*self.coding.light(planes), exposure=self.coding.exposure)

    def blocks(self) -> tuple[Array, Array, StreamedScene] | None:
        """Its upright luma, the `block_ends` and their light. None unless it is opaque 4:2:0."""
        luma, *chroma = (upright(plane, self.orientation).shape for plane in self.planes)
        is_420 = [(2 * rows, 2 * columns) for rows, columns in chroma] == [luma] * 2
        if luma != self.shape or not is_420:
            return None
        # The chroma passes through in place, so it must lie where the written video has it.
        left = upright(np.arange(9).reshape(3, 3), self.orientation)[1, 0]
        planes = self._sited(((left % 3 - 1) / 2, (left // 3 - 1) / 2))
        turned = [_turned(plane, self.orientation) for plane in planes]
        ends = block_ends(turned[0])
        rgb, _ = self.coding.light([ends, *(each.repeat(2, axis=0) for each in turned[1:])])
        return turned[0], ends, StreamedScene(rgb, exposure=self.coding.exposure)

    def scene(self, shape: tuple[int, int] | None = None) -> Scene:
        streamed = self.streamed(shape)
        return Scene(*whole_pair(streamed.rgb, streamed.alpha), exposure=streamed.exposure)

    def _sited(self, siting: Siting) -> list[Array]:
        """The planes, with subsampled chroma interpolated at another siting."""
        luma, blue, red, *alpha = self.planes
        axes = zip(siting, self.siting, luma.shape[::-1], blue.shape[::-1], strict=True)
        steps = [(new - old) / round(full / own) * (own < full) for new, old, full, own in axes]
        if any(steps):
            across, down = map(_cubic_weights, steps)
            blue, red = (
                cv2.sepFilter2D(plane, -1, across, down, borderType=cv2.BORDER_REPLICATE)
                for plane in (blue, red)
            )
        return [luma, blue, red, *alpha]


def block_ends(luma: Array) -> Array:
    """A plane of half the width, with each 2x2 block's darkest value above its brightest."""
    pairs = luma.reshape(len(luma), -1, 2)
    ends = np.empty(pairs.shape[:2], luma.dtype)
    run(_darkest, ends[::2], pairs[::2], pairs[1::2])
    run(_brightest, ends[1::2], pairs[::2], pairs[1::2])
    return ends


def _darkest(upper: Planes, lower: Planes) -> Array:
    return np.minimum(np.minimum(upper[0], upper[1]), np.minimum(lower[0], lower[1]))


def _brightest(upper: Planes, lower: Planes) -> Array:
    return np.maximum(np.maximum(upper[0], upper[1]), np.maximum(lower[0], lower[1]))


def _cubic_weights(offset: float) -> Array:
    """The Catmull-Rom filter that interpolates this many samples further on."""
    distance = np.abs(np.arange(-2, 3) - offset if offset else np.zeros(1))
    near, far = np.polyval([1.5, -2.5, 0, 1], distance), np.polyval([-0.5, 2.5, -4, 2], distance)
    return np.select([distance < 1, distance < 2], [near, far]).astype(np.float32)


def _resized(plane: Array, size: tuple[int, int]) -> Array:
    # Halving has a fast path of its own.
    while plane.shape[1] >= 2 * size[0] and len(plane) >= 2 * size[1]:
        plane = cv2.resize(plane, (plane.shape[1] // 2, len(plane) // 2))
    return plane if plane.shape[::-1] == size else cv2.resize(plane, size)


def _turned(plane: Array, orientation: int) -> Array:
    """As `upright`, but laid out anew, which NumPy is several times slower at."""
    view = upright(plane, orientation)
    plane = cv2.transpose(plane) if orientation > 4 else plane
    return (cv2.flip(plane, 1) if view.strides[1] < 0 else plane)[:: np.sign(view.strides[0])]
