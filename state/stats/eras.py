"""The rate of discovery over time."""

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array
from .timeline import Timeline

MOST_ERAS = 20
LEAST_DISCOVERIES = 5  # in an era


class Eras(NamedTuple):
    starts_ns: Array
    """Of each span but the first, which reaches back for ever."""
    rates: Array
    """Discoveries per link."""

    @classmethod
    def of(cls, timeline: Timeline) -> "Eras":
        """Cuts time into eras of about equally many discoveries, twice, half an era apart, and averages their rates.

        With one cut, a user whose links all fall in one sitting would swing as an edge moved across it.
        """
        keys, *counts = timeline.bins.T
        linked, found = (np.append(0, np.cumsum(column)) for column in counts)  # before each bin, and in all
        if not found[-1]:
            return cls(keys[:0], np.zeros(1))
        cuts = [_edges(found, offset) for offset in (1.0, 0.5)]
        starts = np.array(sorted({*cuts[0][:-1], *cuts[1][:-1]}))
        rates = [
            (np.diff(found[edges]) / np.diff(linked[edges]))[np.searchsorted(edges, starts, side="right") - 1]
            for edges in cuts
        ]
        return cls(keys[starts[1:]] << timeline.shift, (rates[0] + rates[1]) / 2)

    def mean_rates(self, tally: Array) -> Array:
        """For each row of links by span, the mean rate over those links."""
        means: Array = (tally * self.rates).sum(axis=1) / np.maximum(tally.sum(axis=1), 1)
        return means


def _edges(found: Array, offset: float) -> list[int]:
    """The bins that start eras, the first of them `offset` of an era long, and then the number of bins."""
    total = int(found[-1])
    wanted = max(1, min(MOST_ERAS, total // LEAST_DISCOVERIES))
    edges = [0]
    for edge in np.searchsorted(found, total * np.arange(offset, wanted) / wanted).tolist():
        if min(found[edge] - found[edges[-1]], total - found[edge]) >= LEAST_DISCOVERIES:
            edges.append(edge)
    return [*edges, len(found) - 1]
