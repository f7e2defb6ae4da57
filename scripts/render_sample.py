"""Path-trace the bundled sample: a sunlit room with a window on a landscape.

python scripts/render_sample.py src/tonewright/sample.exr
"""

from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
import OpenImageIO as oiio
import typer

from tonewright.arrays import Array

WIDTH, HEIGHT = 720, 480
BOUNCES = 3


def vector(*values: float) -> Array:
    return np.array(values, np.float32)


def dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(dot(vectors, vectors))[..., None]


# x runs to the right, y up and z away from the camera, in metres. The window is in the far wall.
CAMERA, LOOK_AT = vector(-1.35, 1.25, 0.2), vector(0.25, 1.0, 4.0)
ROOM = vector(-2.0, 0.0, 0.0), vector(2.2, 2.7, 4.0)
WINDOW = vector(-0.9, 0.8, 4.0), vector(1.3, 2.3, 4.0)
SUN, SUNLIGHT = unit(vector(0.42, 0.8, 0.72)), vector(15, 12.5, 9)
WALNUT, PAINT = vector(0.26, 0.13, 0.06), vector(0.8, 0.78, 0.72)
BOXES = [
    (vector(0.55, 0.68, 2.5), vector(1.75, 0.74, 3.4), WALNUT),
    *[
        (vector(x, 0, z), vector(x + 0.06, 0.68, z + 0.06), WALNUT)
        for x in (0.6, 1.64)
        for z in (2.55, 3.29)
    ],
    (vector(0.7, 0.74, 2.6), vector(1.0, 0.79, 2.82), vector(0.06, 0.16, 0.36)),
    (vector(0.73, 0.79, 2.62), vector(0.98, 0.83, 2.8), vector(0.62, 0.45, 0.1)),
    (vector(-1.0, 0.74, 3.86), vector(1.4, 0.8, 4.0), PAINT),
    (vector(-0.9, 1.72, 3.96), vector(1.3, 1.76, 4.0), PAINT),
    *[(vector(x, 0.8, 3.96), vector(x + 0.05, 2.3, 4.0), PAINT) for x in (-0.19, 0.54)],
]
# Centre, radius, colour, and how mirror-like it is.
BALLS = [
    (vector(-0.95, 0.34, 3.3), 0.34, vector(0.9, 0.72, 0.45), 1.0),
    (vector(-0.05, 0.2, 2.75), 0.2, vector(0.6, 0.08, 0.05), 0.06),
    (vector(1.35, 0.91, 3.0), 0.17, vector(0.08, 0.36, 0.34), 0.08),
]
_LATTICE = np.random.default_rng(1).random((64, 64), np.float32)


class Hits(NamedTuple):
    distance: Array
    normal: Array
    colour: Array
    mirror: Array
    outdoors: Array


def noise(x: Array, y: Array, octaves: int = 4) -> Array:
    """Fractal value noise from about 0 to 1."""
    total = np.zeros_like(x)
    for octave in range(octaves):
        u, v = x * 2.03**octave, y * 2.03**octave
        i, j, u, v = np.floor(u).astype(int), np.floor(v).astype(int), u % 1, v % 1
        u, v = u * u * (3 - 2 * u), v * v * (3 - 2 * v)
        near, far = (
            _LATTICE[i & 63, k & 63] * (1 - u) + _LATTICE[(i + 1) & 63, k & 63] * u
            for k in (j, j + 1)
        )
        total += (near * (1 - v) + far * v) / 2 ** (octave + 1)
    return total


def landscape(direction: Array, octaves: int) -> Array:
    """The light from outside: clouds over three ridges that fade into haze."""
    around, up = np.arctan2(direction[:, 0], direction[:, 2]), direction[:, 1]
    haze = vector(4.6, 5.2, 6.0)
    light = haze + (vector(1.3, 2.6, 6.0) - haze) * np.clip(up * 4, 0, 1)[:, None]
    perspective = 2.2 / (np.abs(up) + 0.12)
    cloud = noise(direction[:, 0] * perspective, direction[:, 2] * perspective, octaves)
    light += (vector(11, 10.3, 9.5) - light) * np.clip(5 * (cloud - 0.48), 0, 1)[:, None]
    trees = 0.35 + 1.3 * noise(around * 50, up * 110, octaves)[:, None]
    for ridge, (level, hazy) in enumerate([(0.02, 0.5), (-0.025, 0.22), (-0.07, 0.04)]):
        crest = level + 0.13 * noise(around * 5 + 17 * ridge, around * 0, octaves) - 0.04
        slope = vector(0.9, 1.3, 0.35) * trees * (1 - hazy) + haze * hazy * 0.8
        light = np.where((up < crest)[:, None], slope, light)
    return light


def room_colour(point: Array, axis: Array) -> Array:
    """Floorboards and one brick wall in a plastered room."""
    colour = np.tile(PAINT, (len(point), 1))
    floor, wall = (axis == 1) & (point[:, 1] < 1), (axis != 1) & (point[:, 2] > 3.999)
    x, _, z = point[floor].T
    board = np.floor(x / 0.16)
    along = z / 1.3 + 0.37 * board
    grain = noise(x * 45, z * 2.5 + board * 9, 3) + 0.6 * noise(board * 7, np.floor(along), 1)
    joint = np.where(((x / 0.16) % 1 < 0.04) | (along % 1 < 0.006), 0.3, 1)
    colour[floor] = vector(0.46, 0.27, 0.13) * ((0.35 + grain) * joint)[:, None]

    x, y, z = point[wall].T
    course = np.floor(y / 0.085)
    along = (x + z) / 0.25 + 0.5 * course
    firing = noise(np.floor(along) * 3, course * 5, 1) + 0.7 * noise((x + z) * 25, y * 25, 2)
    brick = vector(0.56, 0.3, 0.2) * (0.5 + firing)[:, None]
    mortar = ((y / 0.085) % 1 < 0.14) | (along % 1 < 0.05)
    colour[wall] = np.where(mortar[:, None], vector(0.62, 0.58, 0.52), brick)
    return colour


def trace(origin: Array, direction: Array, *, shade: bool = True) -> Hits:
    """The first surface along each ray."""
    start, inverse = origin.T.copy(), 1 / (direction.T.copy() + np.float32(1e-12))
    exits = np.maximum(*((corner[:, None] - start) * inverse for corner in ROOM))
    axis, distance = exits.argmin(0), exits.min(0)
    point = origin + direction * distance[:, None]
    outdoors = ((point > WINDOW[0] - 1e-3) & (point < WINDOW[1] + 1e-3)).all(1)
    colour = room_colour(point, axis) if shade else np.empty_like(point)
    for low, high, paint in BOXES:
        near, far = (low[:, None] - start) * inverse, (high[:, None] - start) * inverse
        entries = np.minimum(near, far)
        entry = entries.max(0)
        hit = np.flatnonzero(
            (entry > 0) & (entry < np.maximum(near, far).min(0)) & (entry < distance)
        )
        distance[hit], axis[hit] = entry[hit], entries[:, hit].argmax(0)
        colour[hit], outdoors[hit] = paint, False
    normal = -np.sign(direction) * (axis[:, None] == np.arange(3))
    mirror = np.zeros_like(distance)
    for centre, radius, paint, shine in BALLS:
        to_centre = centre - origin
        middle = dot(to_centre, direction)
        inside = radius**2 + middle**2 - dot(to_centre, to_centre)
        entry = middle - np.sqrt(np.abs(inside))
        hit = np.flatnonzero((inside > 0) & (entry > 0) & (entry < distance))
        distance[hit], colour[hit], mirror[hit], outdoors[hit] = entry[hit], paint, shine, False
        normal[hit] = (direction[hit] * entry[hit, None] - to_centre[hit]) / radius
    return Hits(distance, normal, colour, mirror, outdoors)


def direct_light(point: Array, normal: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """What the sun and the sky each give a white surface."""
    to_sun = unit(SUN + 0.008 * rng.standard_normal(point.shape, np.float32))
    sun = np.maximum(dot(normal, to_sun), 0) * trace(point, to_sun, shade=False).outdoors
    opening = WINDOW[1] - WINDOW[0]
    path = WINDOW[0] + opening * rng.random(point.shape, np.float32) - point
    to_sky = unit(path)
    sky = np.maximum(dot(normal, to_sky), 0) * to_sky[:, 2] / (dot(path, path) + 0.05)
    sky *= trace(point, to_sky, shade=False).outdoors * opening[0] * opening[1] / np.pi
    return sun[:, None] * SUNLIGHT, sky[:, None] * landscape(to_sky, 1)


def sample(rows: range, rng: np.random.Generator) -> Array:
    """One path a pixel, as layers: sharp light, noisy light, and the first colour and normal."""
    down, across = np.mgrid[rows.start : rows.stop, :WIDTH].reshape(2, -1, 1)
    jitter = rng.random((2, len(down), 1))
    ahead = unit(LOOK_AT - CAMERA)
    right = unit(np.cross(vector(0, 1, 0), ahead))
    direction = 0.8 * WIDTH * ahead + (across + jitter[0] - WIDTH / 2) * right
    direction -= (down + jitter[1] - HEIGHT / 2) * np.cross(ahead, right)
    direction = unit(direction.astype(np.float32))
    origin = np.broadcast_to(CAMERA, direction.shape)
    layers = np.zeros((4, *direction.shape), np.float32)
    sharp, noisy = layers[:2]
    carried, unscattered = np.ones_like(direction), np.ones((len(direction), 1), bool)
    for bounce in range(BOUNCES):
        hits = trace(origin, direction)
        seen = hits.outdoors & unscattered[:, 0]
        sharp[seen] += carried[seen] * landscape(direction[seen], 5)
        carried[hits.outdoors] = 0
        if bounce == 0:
            layers[2:] = hits.colour, hits.normal
        origin = origin + direction * hits.distance[:, None] + 1e-3 * hits.normal
        reflects = (rng.random(len(origin)) < hits.mirror)[:, None]
        carried *= np.where(reflects & (hits.mirror < 1)[:, None], 1, hits.colour)
        sun, sky = (carried * ~reflects * each for each in direct_light(origin, hits.normal, rng))
        sharp += sun * unscattered
        noisy += sun * ~unscattered + sky
        unscattered &= reflects
        mirrored = direction - 2 * dot(direction, hits.normal)[:, None] * hits.normal
        scattered = unit(hits.normal + 0.999 * unit(rng.standard_normal(origin.shape, np.float32)))
        direction = np.where(reflects, mirrored, scattered)
    return layers.reshape(4, len(rows), WIDTH, 3)


def denoise(light: Array, normal: Array) -> Array:
    """A widening blur that stops where the surface turns or the light changes by stops."""
    for step in (1, 2, 3):
        level = np.log(cv2.blur(light.sum(2), (3, 3)) + 1e-3)
        total, weights = np.zeros_like(light), np.zeros_like(level)
        for shift in np.mgrid[-2:3, -2:3].reshape(2, -1).T * step:
            other, other_normal, other_level = (
                np.roll(each, shift, (0, 1)) for each in (light, normal, level)
            )
            turn = normal - other_normal
            weight = np.exp(-12 * dot(turn, turn) - 1.0 * step * (level - other_level) ** 2)
            total += other * weight[..., None]
            weights += weight
        light = total / weights[..., None]
    return light


def main(output: Path, samples: Annotated[int, typer.Option(min=1)] = 80) -> None:
    rng = np.random.default_rng(0)
    bands = [range(top, top + 24) for top in range(0, HEIGHT, 24)]
    averaged = [sum(sample(rows, rng) for _ in range(samples)) / samples for rows in bands]
    sharp, noisy, colour, normal = np.concatenate(averaged, axis=1)
    image = oiio.ImageBuf(sharp + denoise(noisy / colour, normal) * colour)
    image.specmod()["compression"] = "dwab:30"
    if not image.write(str(output), "half"):
        raise SystemExit(image.geterror())


if __name__ == "__main__":
    typer.run(main)
