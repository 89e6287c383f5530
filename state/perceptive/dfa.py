"""Detrended fluctuation analysis: how strongly a user's ratings depend on their earlier ones."""

import numpy as np

from ..native.arrays import Array
from ..native.kernel import inline, leaf

FEWEST_RATINGS = 32
"""With fewer there are under five window sizes to fit a slope to."""

_SMALLEST_WINDOW = 4
_WINDOW_SIZES = 10
_ROUNDING_ERROR = 1e-12


@leaf
def window_sizes(length: int, sizes: Array) -> int:
    """Fill `sizes` with up to ten distinct, log-spaced sizes from 4 to a quarter of `length`. Returns how many."""
    if length < FEWEST_RATINGS:
        return 0
    ratio = (length // 4 / _SMALLEST_WINDOW) ** (1 / (_WINDOW_SIZES - 1))
    count, exact = 0, float(_SMALLEST_WINDOW)
    for _ in range(_WINDOW_SIZES):
        sizes[count] = int(exact + 0.5)
        count += count == 0 or sizes[count] > sizes[count - 1]
        exact *= ratio
    return count


def size_buffer() -> Array:
    return np.empty(_WINDOW_SIZES, np.int64)


@inline
def _mean_square_residual(series: Array, mean: float, size: int) -> float:
    """Of the summed series about a straight line in each whole window."""
    middle, spread = (size - 1) / 2, size * (size * size - 1.0) / 12
    windows, residual = len(series) // size, 0.0
    for window in range(windows):
        # Summing starts afresh in each window: the line absorbs the offset, and precision is kept.
        walk = total = moment = squares = 0.0
        position = -middle
        for value in series[window * size : (window + 1) * size]:
            walk += value - mean
            total += walk
            moment += walk * position
            squares += walk * walk
            position += 1
        residual += squares - total * total / size - moment * moment / spread
    return residual / (windows * size)


@leaf
def exponent(series: Array, sizes: Array) -> float:
    """The slope of log RMS residual on log window size, or NaN unless two sizes leave a residual."""
    mean = 0.0
    for value in series:
        mean += value
    mean /= len(series)
    points = sum_x = sum_y = sum_xx = sum_xy = 0.0
    for size in sizes:
        residual = _mean_square_residual(series, mean, size)
        if residual > _ROUNDING_ERROR * (size * mean) ** 2:
            x, y = np.log(size), np.log(residual) / 2
            points, sum_x, sum_y, sum_xx, sum_xy = points + 1, sum_x + x, sum_y + y, sum_xx + x * x, sum_xy + x * y
    return (points * sum_xy - sum_x * sum_y) / (points * sum_xx - sum_x * sum_x) if points > 1 else np.nan
