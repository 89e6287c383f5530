"""Joins the ticks that have waited for a side branch, so that it catches up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...state.links.events import Changes
from ...state.links.netting import netted, ordered
from .protocol import BranchTick


def merged(ticks: Sequence[BranchTick]) -> Iterator[BranchTick]:
    """Fewer ticks with the same net effect. No number changes its id within them, as the branch has finished none."""
    start = 0
    for end in range(1, len(ticks) + 1):
        if end == len(ticks) or not _may_join(ticks[end - 1], ticks[end]):
            yield ticks[start] if end - start == 1 else _joined(ticks[start:end])
            start = end


def _may_join(earlier: BranchTick, later: BranchTick) -> bool:
    return earlier.mode is later.mode and earlier.awards is None and later.awards is None


def _joined(ticks: Sequence[BranchTick]) -> BranchTick:
    last, total = ticks[-1], Changes.join([tick.rating_changes for tick in ticks])
    changes = ordered(netted(total.removed, total.added), last.users, last.items)
    return replace(last, rating_changes=changes, given_ratings=np.concatenate([tick.given_ratings for tick in ticks]))
