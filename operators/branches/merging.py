"""Joins the ticks that have waited for a side branch, so that it catches up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...state.links.events import Changes
from ...state.links.netting import netted, ordered
from .protocol import BranchTick, UserChanges


def merged(ticks: Sequence[BranchTick]) -> Iterator[BranchTick]:
    """Fewer ticks with the same net effect."""
    start = 0
    for end in range(1, len(ticks) + 1):
        if end == len(ticks) or not _may_join(ticks[end - 1], ticks[end]):
            yield ticks[start] if end - start == 1 else _joined(ticks[start:end])
            start = end


def _may_join(earlier: BranchTick, later: BranchTick) -> bool:
    """A retired number must be cleared before it is used again, so its tick ends a run."""
    retires = len(earlier.retired_users) or len(earlier.retired_items)
    return earlier.mode is later.mode and earlier.awards is None and later.awards is None and not retires


def _joined(ticks: Sequence[BranchTick]) -> BranchTick:
    last = ticks[-1]

    def net(records: list[Changes]) -> Changes:
        total = Changes.join(records)
        return ordered(netted(total.removed, total.added), last.users, last.items)

    counts = ((tick.changes.user, tick.changes.links, tick.changes.discoveries) for tick in ticks)
    given = [tick.given_ratings for tick in ticks if tick.given_ratings is not None]
    return replace(
        last,
        link_changes=net([tick.link_changes for tick in ticks]),
        rating_changes=net([tick.rating_changes for tick in ticks]),
        given_ratings=np.concatenate(given) if given else None,
        changes=UserChanges(*map(np.concatenate, zip(*counts, strict=True))),
        returned_items=np.concatenate([tick.returned_items for tick in ticks]),
    )
