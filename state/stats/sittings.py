"""Sittings: a user's links with pauses of half an hour at most between them. They share their luck."""

from typing import NamedTuple

import numpy as np

from ..links.events import LATEST_NS, SECOND_NS
from ..native.arrays import Array, frozen
from ..native.kernel import inline, leaf

SITTING_GAP_NS = 1800 * SECOND_NS


@inline
def is_new_sitting(last_ns: int, time_ns: int) -> bool:
    """Of a user's link, given the time of their one before."""
    return time_ns > min(last_ns, LATEST_NS - SITTING_GAP_NS) + SITTING_GAP_NS


class Sittings(NamedTuple):
    """Numbered as they begin."""

    of_link: Array
    first_link: Array


def number_sittings(users: Array, times_ns: Array) -> Sittings:
    """Every user's own links must be in time order."""
    of_link, first_link = np.empty(len(users), np.uint32), np.empty(len(users), np.uint32)
    latest = np.full(int(users.max(initial=0)) + 1, -1)
    count = _number(frozen(users, np.uint32), frozen(times_ns, np.int64), latest, of_link, first_link)
    return Sittings(of_link, first_link[:count])


@leaf
def _number(users: Array, times_ns: Array, latest: Array, of_link: Array, first_link: Array) -> int:
    count = 0
    for link, user in enumerate(users):
        before, latest[user] = latest[user], link
        if before < 0 or is_new_sitting(times_ns[before], times_ns[link]):
            of_link[link], first_link[count] = count, link
            count += 1
        else:
            of_link[link] = of_link[before]
    return count
