"""The growth evidence that an alert takes: e-BH (Wang and Ramdas, 2022), which limits the share of false alerts."""

import math

import numpy as np

from ..native.arrays import Array

LEAST_SITTINGS = 5
"""Users with fewer are not tested, and so do not raise the threshold for the others."""
HOLD_MARGIN = math.log(10)
"""How far below the threshold an open alert's evidence may fall."""

_MOST_FALSE_SHARE = 0.2
_FALSE_SHARE_STEP = 0.05  # for each user who passes, so that a log with no skill seldom gives even one
LEAST_EVIDENCE = -math.log(_MOST_FALSE_SHARE)


def growth_threshold(evidence: Array, tested: int) -> float:
    """Takes the evidence of at least all who may pass, of `tested` users. It falls as more of them pass."""
    passing = np.arange(1, len(evidence) + 2)
    bars = np.log(max(tested, 1) / (passing * np.minimum(_MOST_FALSE_SHARE, _FALSE_SHARE_STEP * passing)))
    passed = np.flatnonzero(np.sort(evidence)[::-1] >= bars[:-1])
    return float(bars[passed[-1] if len(passed) else 0])
