"""Bisection for kernels. One that calls NumPy's makes numba import SciPy as it is loaded, a quarter of a second."""

from typing import Any

from .arrays import Array
from .kernel import inline


@inline
def count_below(rising: Array, value: Any) -> int:
    """As `np.searchsorted(rising, value)`."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rising[middle] < value else (low, middle)
    return low
