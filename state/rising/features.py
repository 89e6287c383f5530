"""What the model is told about an item at its trigger.

Times are measured in horizons, and each measure is given in standard deviations from that of recent forecasts.
So one model suits any log, and a log that grows or slows down does not make every item look like a riser.
"""

import math
from typing import Any

import numpy as np

from ..links.events import EARLIEST_NS
from ..native.arrays import Array, frozen
from ..native.kernel import inline, leaf, prefetch
from .fading import horizons, rough_log
from .layout import Records

_SPEEDS = ("speed", "speed_in_links", "within_third", "within_30th", "within_300th")
_TASTES = ("early_share", "first_share", "item_degree", "item_heat", "item_momentum")
_STANDING = ("links", "record", "followed", "idle", "tenure", "activity", "burst", "recent_heat", "surprisal")
ADOPTER_MEASURES = (*_TASTES, *_STANDING)
"""An item has the mean of its adopters'."""
MEASURES = (*_SPEEDS, *(f"last_{name}" for name in _SPEEDS), "youth", "pause", *ADOPTER_MEASURES)
_CROSSED = ("pause", "early_share", "item_heat", "links", "record")
FEATURES = (*MEASURES, *(f"{name}_by_speed" for name in _CROSSED))

_LAST_STEP = len(_SPEEDS)
_YOUTH, _PAUSE = MEASURES.index("youth"), MEASURES.index("pause")
_CROSSED_COLUMNS = tuple(MEASURES.index(name) for name in _CROSSED)
_CROSSED_WITH = MEASURES.index("within_third")
_MEASURE_COUNT, _ADOPTER_COUNT = len(MEASURES), len(ADOPTER_MEASURES)

_MEAN_MEMORY, _VARIANCE_MEMORY = 500, 5000  # examples
_RENEWAL_SHARE, _LONGEST_RENEWAL = 50, 32  # a scale is renewed after a fiftieth more examples, or this many
_LEAST_VARIANCE = 1e-4
_MOST_DEVIATIONS = np.float32(5)
_AHEAD = 8

SCALE = np.dtype(
    [("after_ns", np.int64), *((name, np.float32, (len(MEASURES),)) for name in ("middle", "per_deviation"))]
)
"""How measures become features, for triggers after a time."""


class Scaling:
    """The mean and variance of each measure over recent examples."""

    def __init__(self) -> None:
        self.moments = np.zeros((2, len(MEASURES)))
        self.scale = np.zeros(1, SCALE)  # with nothing to compare them to, first features are 0
        self._counts = np.zeros(2, np.int64)  # of examples: now, and when the scale was made

    def advance(self, times_ns: Array, measures: Array) -> Array:
        """Take in examples in time order. Returns the scale that stood before them, and those that followed."""
        scales = np.empty(len(times_ns) + 1, SCALE)
        scales[0], scales[0]["after_ns"] = self.scale[0], EARLIEST_NS
        scales = scales[: _advance(frozen(times_ns, np.int64), measures, self.moments, self._counts, scales)].copy()
        self.scale = scales[-1:].copy()
        return scales


def in_force(editions: Array, times_ns: Array) -> Array:
    """For each time, the row of the last edition whose `after_ns` is earlier. The first stands for all before."""
    return np.searchsorted(editions["after_ns"][1:], times_ns)


def standardized(measures: Array, times_ns: Array, scales: Array) -> Array:
    features = np.empty((len(measures), len(FEATURES)), np.float32)
    _standardize(measures, scales, in_force(scales, times_ns), features)
    return features


@leaf
def note_adoptions(adoptions: Array, places: Array, clocks: Array, idle: Array) -> None:
    for row, place in enumerate(places):
        prefetch(adoptions, places[min(row + 2 * _AHEAD, len(places) - 1)])
        adoptions[place].clock, adoptions[place].idle = clocks[row], idle[row]


@leaf
def measure(records: Records, rows: Array, standing: Array, horizon_ns: int, measures: Array) -> None:
    """Of these forecasts, given the `standing` of each one's adopters in turn."""
    adopters, per_ns = records.adoptions.shape[1], 1 / horizon_ns
    for index, row in enumerate(rows):
        prefetch(
            records.adoptions, adopters * np.int64(records.forecasts[rows[min(index + _AHEAD, len(rows) - 1)]].item)
        )
        forecast, values = records.forecasts[row], measures[index]
        adoptions = records.adoptions[forecast.item]
        first_ns, last_ns, clock = forecast.time_ns, EARLIEST_NS, adoptions[adopters - 1].clock
        values[_PAUSE:] = 0
        for place in range(adopters):
            first_ns = min(first_ns, adoptions[place].time_ns)
            last_ns = max(last_ns, adoptions[place].time_ns) if place + 1 < adopters else last_ns
            values[_PAUSE] += absence(adoptions[place].idle)
            for column in range(_ADOPTER_COUNT):
                values[_PAUSE + 1 + column] += standing[index * adopters + place, column]
        for column in range(_PAUSE, _MEASURE_COUNT):
            values[column] /= np.float32(adopters)
        forecast.adoption_links = clock - adoptions[0].clock
        _speeds(horizons(first_ns, forecast.time_ns, per_ns), forecast.adoption_links, values)
        _speeds(horizons(last_ns, forecast.time_ns, per_ns), clock - adoptions[adopters - 2].clock, values[_LAST_STEP:])
        values[_YOUTH] = (adoptions[0].clock + 1) / (clock + 1)


@inline
def absence(idle: np.float32) -> np.float32:
    """The logarithm of the time since a user's last link. A newcomer counts as long away."""
    return np.float32(1) if math.isnan(idle) else rough_log(idle + np.float32(1e-6))


@inline
def _speeds(span: np.float32, links_between: int, values: Array) -> None:
    """In the order of `_SPEEDS`. The soft steps let a linear model bend where a log needs it to."""
    values[0] = -math.log(span + 1e-5)
    values[1] = -math.log(links_between + 1.0)
    values[2] = 1.0 / (1.0 + 3.0 * span)
    values[3] = 1.0 / (1.0 + 30.0 * span)
    values[4] = 1.0 / (1.0 + 300.0 * span)


@leaf
def _advance(times_ns: Array, measures: Array, moments: Array, counts: Array, scales: Array) -> int:
    (mean, variance), made = (moments[0], moments[1]), 1
    for row, time_ns in enumerate(times_ns):
        counts[0] += 1
        mean_weight, variance_weight = 1.0 / min(counts[0], _MEAN_MEMORY), 1.0 / min(counts[0], _VARIANCE_MEMORY)
        for column in range(_MEASURE_COUNT):
            value = measures[row, column]
            if not math.isnan(value):
                mean[column] += mean_weight * (value - mean[column])
                variance[column] += variance_weight * ((value - mean[column]) ** 2 - variance[column])
        is_due = counts[0] - counts[1] >= min(counts[0] // _RENEWAL_SHARE, _LONGEST_RENEWAL)
        if is_due and (row + 1 == len(times_ns) or times_ns[row + 1] > time_ns):
            _renew(scales[made], time_ns, mean, variance)
            counts[1], made = counts[0], made + 1
    return made


@inline
def _renew(scale: Any, after_ns: int, mean: Array, variance: Array) -> None:
    scale.after_ns = after_ns
    for column in range(_MEASURE_COUNT):
        scale.middle[column], scale.per_deviation[column] = mean[column], (variance[column] + _LEAST_VARIANCE) ** -0.5


@leaf
def _standardize(measures: Array, scales: Array, scale_rows: Array, features: Array) -> None:
    """Unknown counts as usual."""
    for row in range(len(measures)):
        scale, values = scales[scale_rows[row]], features[row]
        for column in range(_MEASURE_COUNT):
            deviations = (measures[row, column] - scale.middle[column]) * scale.per_deviation[column]
            values[column] = np.float32(0) if math.isnan(deviations) else _bounded(deviations)
        for place, column in enumerate(_CROSSED_COLUMNS):
            values[_MEASURE_COUNT + place] = _bounded(values[column] * values[_CROSSED_WITH])


@inline
def _bounded(deviations: np.float32) -> np.float32:
    return min(max(deviations, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)
