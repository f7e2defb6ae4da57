"""Each frame's steadied metering, from the meterings and changes of all the frames."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tonewright.arrays import Floats
from tonewright.metering import Metering, blend
from tonewright.sequence.change import Change, change_between

# In frames. It grows with each natural-log unit that a shot's range moves by, which keeps the
# steps of even the largest change under one level.
_LEAST_SMOOTHING, _SMOOTHING_PER_UNIT = 48, 10
# Falling light is made up for by this share, and by at most a twelfth of a stop in one frame.
_ADAPTATION = 0.75
_FASTEST_ADAPTATION = math.log(2) / 12
_NEARBY = 4


class Survey(NamedTuple):
    """What the first pass learns of a frame."""

    metering: Metering
    sketch: Floats


def steady(surveys: Iterable[Survey | None]) -> Iterator[Metering | None]:
    """One metering for each survey. None stands for a frame with no light, and gives None."""
    lit: list[bool] = []
    meterings: list[Metering] = []
    changes: list[Change] = []
    previous = None
    for survey in surveys:
        lit.append(survey is not None)
        if survey is not None:
            first = previous is None
            changes.append(Change(0, 0) if first else change_between(previous, survey.sketch))
            meterings.append(survey.metering)
            previous = survey.sketch
    gains, novelty = np.array(changes, float).reshape(-1, 2).T
    steadied = (
        metering
        for shot in _shots(novelty)
        for metering in _steady_shot(meterings[shot], gains[shot].cumsum())
    )
    return (next(steadied) if has_light else None for has_light in lit)


def _shots(novelty: Floats) -> list[slice]:
    """In a time-lapse, clouds renew much of every frame, so a cut must also stand out."""
    if not novelty.size:
        return []
    stands_out = novelty > _running_median(novelty, "reflect") + 0.3
    cuts = np.flatnonzero((novelty > 0.9) | ((novelty > 0.55) & stands_out)).tolist()
    return [slice(*ends) for ends in zip([0, *cuts], [*cuts, len(novelty)], strict=True)]


def _steady_shot(meterings: list[Metering], light: Floats) -> Iterator[Metering]:
    """Meterings are averaged as if under one light, and then set for the light adapted to."""
    ends = np.log([(each.curve.white, each.curve.white / each.curve.lam) for each in meterings])
    smoothing = _LEAST_SMOOTHING + _SMOOTHING_PER_UNIT * np.ptp(ends.T - light, axis=1).max()
    reach = int(4 * smoothing)
    for frame, adapted in enumerate(_adapted_light(light)):
        near = slice(max(frame - reach, 0), frame + reach + 1)
        distances = np.arange(near.start, min(near.stop, len(light))) - frame
        weights = np.exp(-0.5 * (distances / smoothing) ** 2)
        yield blend(meterings[near], weights, adapted - light[near])


def _adapted_light(light: Floats) -> Floats:
    """Equal to the log light where it is brightest, and above it elsewhere, which looks darker.

    It moves only while the light does, so the picture never brightens as the light falls.
    """
    light = _running_median(light, "edge")
    brightest = int(light.argmax())
    adapted = light[brightest] + _ADAPTATION * (light - light[brightest])
    for step, end in ((1, len(light)), (-1, -1)):
        for frame in range(brightest + step, end, step):
            fall = _ADAPTATION * max(light[frame - step] - light[frame], 0)
            lagging = adapted[frame - step] - min(fall, _FASTEST_ADAPTATION)
            adapted[frame] = max(adapted[frame], lagging)
    return adapted


def _running_median(values: Floats, ends: Literal["edge", "reflect"]) -> Floats:
    return np.median(sliding_window_view(np.pad(values, _NEARBY, ends), 2 * _NEARBY + 1), axis=1)
