"""The steps in which places, growth and weights are measured."""

import numpy as np

from ..native.kernel import inline

PLACES = 50
"""How many of an item's first links are graded."""

_BAND_STARTS = (1, 2, 3, 4, 6, 8, 12, 18, 26, 39)  # each about half as wide again as the last
BANDS = len(_BAND_STARTS)
BAND_OF_PLACE = (np.searchsorted(_BAND_STARTS, np.arange(256), "right") - 1).clip(0).astype(np.uint8)

BUCKETS = 64
BUCKET_FLOORS = np.array([*range(4), *(step << doublings for doublings in range(15) for step in range(4, 8))])
"""The least growth in each bucket: every number up to 8, and then four to a doubling."""
_BUCKET_OF_GROWTH = (np.searchsorted(BUCKET_FLOORS, np.arange(2048), "right") - 1).astype(np.uint8)

# Weights and payoffs are whole numbers of these, so that no sum depends on its order, or on the number of shards.
WEIGHT_ONE = 1 << 24
PAYOFF_ONE = 1 << 16


@inline
def bucket_of(growth: int) -> int:
    if growth < len(_BUCKET_OF_GROWTH):
        return int(_BUCKET_OF_GROWTH[growth])
    return int(_BUCKET_OF_GROWTH[min(growth >> 6, len(_BUCKET_OF_GROWTH) - 1)] + 4 * 6)
