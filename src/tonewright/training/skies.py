"""Made-up nights, with their lamps and stars, since real ones are few.

Days are made in the same way as nights, so that only what marks a night tells them apart.
"""

import math

import cv2
import numpy as np

from tonewright.arrays import Floats
from tonewright.training.landscapes import clouds, heights, landscape
from tonewright.training.views import typical


def lit(view: Floats, rng: np.random.Generator) -> Floats:
    """Lamps along a skyline, or windows all over a town, under a dark or glowing sky."""
    land, sky, is_sky, horizon = landscape(view, rng)
    land, level = _fading(land, horizon, rng.uniform(0, 6)), math.exp(rng.uniform(-4.5, 1.6))
    has_windows = rng.random() < 0.5
    if has_windows:
        land = land + max(level, 1) * _windows(view.shape, rng)
    scene = _under(level * sky, is_sky, land)
    if not has_windows or level > 0.3 or rng.random() < 0.5:
        scene += _lamps_on_land(max(level, 1), is_sky, horizon + 0.05, rng)
    return _as_captured(scene, rng)


def floodlit(view: Floats, rng: np.random.Generator) -> Floats:
    """A street or a square, far brighter than the little sky that it leaves."""
    land, sky, is_sky, horizon = landscape(view, rng, walled_share=0.8)
    land = _in_pools_of_light(land, rng)
    if rng.random() < 0.5:
        land = land + rng.random() * _windows(view.shape, rng)
    scene = _under(math.exp(rng.uniform(-5.5, -2.5)) * sky, is_sky, land)
    if rng.random() < 0.5:
        scene += _lamps_on_land(rng.random(), is_sky, horizon + 0.05, rng)
    return _as_captured(scene, rng)


def vaulted(view: Floats, rng: np.random.Generator) -> Floats:
    """The same under a dim roof, which unlike a sky has texture."""
    land, _, is_roof, horizon = landscape(view, rng, walled_share=0.8)
    shade = cv2.GaussianBlur(is_roof, (0, 0), math.exp(rng.uniform(0, 3)))
    scene = _in_pools_of_light(land, rng) * np.exp(rng.uniform(-4, 0) * shade)
    if rng.random() < 0.5:
        scene += rng.random() * _lamps(view.shape, rng.uniform(0, horizon), rng)
    return _as_captured(scene, rng)


def town(night: Floats, rng: np.random.Generator) -> Floats:
    """The lights of a real night, under a new skyline."""
    glow = cv2.blur(np.sqrt(night).std(axis=1), (1, len(night) // 4))
    land, sky, is_sky, horizon = landscape(night, rng, walled_share=0.4)
    rows = np.arange(len(night)) + int(glow.argmax() - horizon * len(night))
    # Rows past either end are mirrored, as wet ground would.
    land = np.pad(land, ((len(night),) * 2, (0, 0)), "reflect")[rows + len(night)]
    return _as_captured(_under(math.exp(rng.uniform(-3.5, 0.3)) * sky, is_sky, land), rng)


def starry(view: Floats, rng: np.random.Generator) -> Floats:
    """Stars in a sky that may well outshine the land."""
    land, sky, is_sky, horizon = landscape(view, rng, highest_horizon=0.35)
    count, blur = round(math.exp(rng.uniform(4.2, 7.5))), rng.uniform(0.3, 1.1)
    strengths = math.exp(rng.uniform(-2, 0.3)) * (1 + rng.pareto(1.6, count).clip(max=40))
    stars = _points(view.shape, rng.random(count), strengths * max(1, 2 * blur * blur), rng)
    sky = sky + np.sqrt(sky) * cv2.GaussianBlur(stars, (0, 0), blur)
    if rng.random() < 0.15:
        sky = sky + _sun_or_moon(view.shape, horizon, rng)
    land, level = _fading(land, horizon, rng.uniform(0, 2)), math.exp(rng.uniform(-2, 3.5))
    scene = _under(level * sky, is_sky, land)
    if rng.random() < 0.4:
        scene += _lamps_on_land(max(level, 1), is_sky, horizon, rng)
    return _as_captured(scene, rng)


def by_day(view: Floats, rng: np.random.Generator) -> Floats:
    """The same land and sky, with at most a sun, and specks that the sky outshines."""
    land, sky, is_sky, horizon = landscape(view, rng)
    if rng.random() < 0.5:
        sky = sky * (1 + _flecks(view.shape, rng))
    if rng.random() < 0.5:
        sky = sky + _sun_or_moon(view.shape, horizon, rng)
    land, level = _fading(land, horizon, rng.uniform(0, 2)), math.exp(rng.uniform(-1, 3.5))
    if rng.random() < 0.4:
        land = land + np.minimum(rng.uniform(0, 0.1) * _windows(view.shape, rng), 0.7) * level
    return _as_captured(_under(level * sky, is_sky, land), rng)


def at_sunset(view: Floats, rng: np.random.Generator) -> Floats:
    """A real day with a low sun and its glare, which is no lamp."""
    sun = _points(view.shape, rng.uniform(0.15, 0.6, 1), np.exp(rng.uniform(5, 10, 1)), rng)
    glare = cv2.GaussianBlur(sun, (0, 0), rng.uniform(4, 14)) * rng.random()
    return _as_captured(view / typical(view) + _glowing(sun, rng) + glare, rng)


def with_lamps(view: Floats, rng: np.random.Generator) -> Floats:
    """A hall with lamps and a dim ceiling, which is no night for all that."""
    dimmed = view / typical(view) * np.exp(rng.uniform(0, 2.5) * heights(view, top=-1))
    return dimmed + _lamps(view.shape, rng.uniform(0.1, 0.6), rng) * np.float32(rng.random())


def with_fireflies(view: Floats, rng: np.random.Generator) -> Floats:
    """A render's hot pixels, which unlike stars lie on everything."""
    count = round(math.exp(rng.uniform(2, 6.5)))
    if rng.random() < 0.5:
        # As a working image has those that were too faint to be removed.
        strengths = np.exp(rng.normal(rng.uniform(-2, 1), rng.uniform(0, 0.5), count))
        return view * (1 + _points(view.shape, rng.random(count), strengths, rng))
    strengths = np.exp(rng.normal(rng.uniform(0, 9), 1, count))
    spots = _points(view.shape, rng.random(count), strengths, rng)
    return view + typical(view) * cv2.dilate(spots, np.ones(rng.integers(1, 3, 2)))


def with_glints(view: Floats, rng: np.random.Generator) -> Floats:
    """A few bright spots, which turn neither a day into a night nor a night into a day."""
    glinting = view.copy()
    for _ in range(rng.integers(1, 4)):
        side, (top, left) = round(math.exp(rng.uniform(0, 3.2))), rng.integers(view.shape)
        glinting[top : top + side, left : left + side] = typical(view) * np.exp(rng.uniform(3, 7))
    return glinting


def _under(sky: Floats, is_sky: Floats, land: Floats) -> Floats:
    return land + is_sky * (sky - land)


def _fading(land: Floats, horizon: float, falloff: float) -> Floats:
    """With light that falls off toward the camera."""
    return land * np.exp(-falloff * np.maximum(heights(land) - horizon, 0))


def _in_pools_of_light(view: Floats, rng: np.random.Generator) -> Floats:
    lit = view * np.exp(rng.uniform(0, 1.2) * clouds(view.shape, (4, 9), 0.6, rng))
    return lit / typical(lit)


def _flecks(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Small bright clouds, which unlike stars are ragged, wide and in flocks."""
    wide = (shape[0], round(shape[1] * rng.uniform(1.3, 3)))
    noise = clouds(wide, (6, 16, 45, 110), rng.uniform(0.6, 1), rng)[:, : shape[1]]
    return math.exp(rng.uniform(-1.2, 1.2)) * (noise / noise.std() - rng.uniform(0.3, 2)).clip(0, 1)


def _sun_or_moon(shape: tuple[int, ...], horizon: float, rng: np.random.Generator) -> Floats:
    disc = _points(shape, rng.uniform(0, horizon, 1), np.exp(rng.uniform(4, 11, 1)), rng)
    return _glowing(disc, rng)


def _points(
    shape: tuple[int, ...], places: Floats, strengths: Floats, rng: np.random.Generator
) -> Floats:
    """`places` are shares of the way down."""
    plane = np.zeros(shape, np.float32)
    rows = (shape[0] * places).clip(0, shape[0] - 1).astype(int)
    plane[rows, rng.integers(shape[1], size=len(rows))] = strengths
    return plane


def _lamps(shape: tuple[int, ...], height: float, rng: np.random.Generator) -> Floats:
    """Points of light with their glow, around this share of the way down."""
    count = round(math.exp(rng.uniform(1.6, 5.5)))
    places = rng.normal(height, math.exp(rng.uniform(-4.5, -1.5)), count)
    return _glowing(_points(shape, places, np.exp(rng.normal(5, 1.2, count)), rng), rng)


def _lamps_on_land(gain: float, is_sky: Floats, height: float, rng: np.random.Generator) -> Floats:
    return gain * _lamps(is_sky.shape, height, rng) * (1 - 0.9 * is_sky)


def _windows(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Small lights, in clusters."""
    crowding = np.exp(rng.uniform(-4.5, -2.5) + clouds(shape, (8, 24), 0.6, rng))
    strengths = np.exp(rng.uniform(1, 3) + rng.standard_normal(shape, np.float32))
    lit = strengths * (rng.random(shape, np.float32) < crowding)
    return cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.3, 0.8))


def _glowing(points: Floats, rng: np.random.Generator) -> Floats:
    near = cv2.GaussianBlur(points, (0, 0), rng.uniform(0.5, 1.8))
    return near + rng.uniform(0, 0.3) * cv2.GaussianBlur(near, (0, 0), rng.uniform(2, 8))


def _as_captured(scene: Floats, rng: np.random.Generator) -> Floats:
    """With grain, and now and then with highlights that end as a phone's do."""
    scene = scene * np.exp(rng.uniform(0, 0.25) ** 2 * rng.standard_normal(scene.shape, np.float32))
    if rng.random() < 0.3:
        # Noise in the shadows, which a phone smears into blotches.
        noise = cv2.GaussianBlur(rng.standard_normal(scene.shape, np.float32), (0, 0), 0.8)
        scene = np.abs(scene + rng.random() ** 2 * np.quantile(scene[::4, ::4], 0.03) * noise)
    if rng.random() < 0.35:
        ceiling = float(np.quantile(scene[::4, ::4], 0.9)) * math.exp(rng.uniform(1, 3.5))
        scene = scene / (1 + scene / ceiling)
    return scene.astype(np.float32)
