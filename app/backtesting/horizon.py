"""A horizon that suits a log."""

import numpy as np

from ..operators.units import duration_ns
from ..state.links.index import LinkIndex

_CHOICES = ("1s", "10s", "1m", "10m", "1h", "6h", "1d", "3d", "7d", "14d", "30d", "90d", "180d", "365d", "730d")


def choose_horizon(index: LinkIndex) -> str:
    """About the time a leading item takes to get most of its links, kept from a hundredth to a tenth of the log."""
    leading = np.flatnonzero(index.degree >= np.quantile(index.degree, 0.9))
    born, grown = index.link_at(leading, 1), index.link_at(leading, (3 * index.degree[leading] + 3) // 4)
    lifetime_ns = np.median(index.time_ns[grown].astype(float) - index.time_ns[born])
    wanted_ns = np.clip(lifetime_ns, span_ns(index) / 100, span_ns(index) / 10)
    return next((choice for choice in reversed(_CHOICES) if duration_ns(choice, "") <= wanted_ns), _CHOICES[0])


def span_ns(index: LinkIndex) -> float:
    """How long the log lasts, without the few stray timestamps that would stretch it."""
    strays = len(index) // 100
    return float(index.time_ns[-1 - strays]) - float(index.time_ns[strays])
