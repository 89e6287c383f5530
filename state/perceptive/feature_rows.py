"""Rows of features for a classifier, and a linear one's sums. Counts go by their square roots, and NaN is missing."""

import math

import numpy as np

from ..native.arrays import Array, frozen
from ..native.kernel import inline, leaf

_LEAST_DEVIATION = _ROUNDING_ERROR = 1e-9


def scale_of(features: Array, is_count: Array) -> tuple[Array, Array]:
    """The mean and the deviation of each of the first columns, for which `is_count` has an entry."""
    values = standardized(features, is_count, np.zeros(len(is_count)), np.ones(len(is_count)))
    is_known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        mean = np.sum(values, axis=0, where=is_known) / is_known.sum(axis=0)
        deviation = np.sqrt(np.sum((values - mean) ** 2, axis=0, where=is_known) / is_known.sum(axis=0))
    return mean, np.where(deviation > _LEAST_DEVIATION, deviation, 1)


def standardized(features: Array, is_count: Array, mean: Array, deviation: Array) -> Array:
    rows = np.empty((len(features), len(is_count)))
    _standardize(frozen(features, np.float64), is_count, mean, 1 / deviation, rows)
    return rows


def weighted_sums(rows: Array, weights: Array) -> Array:
    """Of the values that are not missing. Unlike a matrix product's, no bit of a sum depends on other rows."""
    sums = np.empty(len(rows))
    _sum(frozen(rows, np.float64), weights, sums)
    return sums


@leaf
def _standardize(features: Array, is_count: Array, mean: Array, per_deviation: Array, rows: Array) -> None:
    for row in range(len(rows)):
        for column in range(len(is_count)):
            value = features[row, column]
            rows[row, column] = ((math.sqrt(value) if is_count[column] else value) - mean[column]) * per_deviation[
                column
            ]


@leaf
def within_margin(rows: Array, signs: Array, weights: Array, intercept: float, start: int) -> int:
    """The first row from `start` on that may have a hinge loss, or else the number of rows."""
    for row in range(start, len(rows)):
        if signs[row] * (_weighted_sum(rows[row], weights) + intercept) < 1 + _ROUNDING_ERROR:
            return row
    return len(rows)


@leaf
def _sum(rows: Array, weights: Array, sums: Array) -> None:
    for row in range(len(rows)):
        sums[row] = _weighted_sum(rows[row], weights)


@inline
def _weighted_sum(values: Array, weights: Array) -> float:
    total = 0.0
    for column in range(len(weights)):
        total += 0.0 if math.isnan(values[column]) else values[column] * weights[column]
    return total
