"""What a link's growth pays, from its rank among its peers. Without skill, the mean payoff of every bet is 1."""

import math

import numpy as np

from ..native.arrays import Array
from ..native.kernel import leaf
from .peers import UNGRADED
from .scales import BUCKET_FLOORS, BUCKETS, PAYOFF_ONE

# A bet stakes a share on a payoff in proportion to 1 / (q + softening), where q is the share of peers that grew more.
# The first suits a slight edge over many links, and the last a few great finds.
_STAKES, _SOFTENINGS = (1.0, 0.5, 1.0), (0.3, 0.02, 0.01)
BETS = len(_STAKES)
BOLDEST, EXCESS = BETS - 1, BETS
LOG_GROWTH = np.log1p(BUCKET_FLOORS)


def payoffs_of(histograms: Array) -> Array:
    """By group and bucket, in `PAYOFF_ONE`: each bet's payoff less 1, and at `EXCESS` the log growth less the usual."""
    payoffs = np.zeros((len(histograms), BUCKETS, BETS + 1), np.int32)
    _pay(histograms, payoffs)
    return payoffs


@leaf
def _pay(histograms: Array, payoffs: Array) -> None:
    for group in range(UNGRADED + 1, len(histograms)):
        weights = histograms[group]
        whole, usual, above = 0, 0.0, 0
        for bucket in range(BUCKETS):
            whole += weights[bucket]
            usual += weights[bucket] * LOG_GROWTH[bucket]
        for bucket in range(BUCKETS - 1, -1, -1):
            if weights[bucket]:
                low, share = above / whole, weights[bucket] / whole
                for bet in range(BETS):  # the mean over the ranks that the bucket's links share
                    softening = _SOFTENINGS[bet]
                    payoff = math.log1p(share / (low + softening)) / (share * math.log1p(1 / softening))
                    payoffs[group, bucket, bet] = round(_STAKES[bet] * (payoff - 1) * PAYOFF_ONE)
                payoffs[group, bucket, EXCESS] = round((LOG_GROWTH[bucket] - usual / whole) * PAYOFF_ONE)
                above += weights[bucket]
