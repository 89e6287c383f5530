"""Each user's growth evidence: what bets on their sittings, one after another, would have made of a stake of 1."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..native.arrays import Array, grown
from ..native.kernel import inline, leaf, prefetch
from ..native.parallel import in_parallel, slices, threads_for
from .payoffs import BETS, EXCESS
from .peers import NEW_SITTING, Weighed
from .scales import BUCKETS, PAYOFF_ONE, WEIGHT_ONE

PRIOR_SITTINGS = 20
"""Of usual growth, which every estimate of outgrowth starts from."""

_AHEAD = 12
_BLOCK = 2048  # links
_ONE = float(WEIGHT_ONE * PAYOFF_ONE)
_TALLY = np.dtype(
    [
        ("gains", np.int64, (BETS,)),  # of the open sitting
        ("wealth", np.float64, (BETS,)),  # from the closed ones, times e to the minus `scale`
        ("scale", np.float64),
        ("excess", np.int64),
        ("weight", np.int64),
        ("links", np.uint32),
        ("closed_links", np.uint32),
        ("sittings", np.uint32),
        ("parts", np.uint32),  # of the open sitting
    ]
)


class Growth(NamedTuple):
    """Columns by user."""

    evidence: Array
    """A natural logarithm."""
    graded_links: Array
    log_outgrowth: Array
    sittings: Array
    """Those with a graded link."""

    def take(self, users: Array | slice) -> "Growth":
        return Growth(*(column[users] for column in self))


class GrowthEvidence:
    def __init__(self) -> None:
        self.latest = Growth(*(np.zeros(0, dtype) for dtype in (np.float64, np.int32, np.float64, np.int32)))
        """From the last pass that was finished."""
        self._tallies = np.zeros(0, _TALLY)  # of the pass under way
        self._is_in_pass = False

    def make_room(self, users: int) -> None:
        if users > len(self._tallies):
            self._tallies = grown(self._tallies, users)
            self.latest = Growth(*(grown(column, users) for column in self.latest))

    def begin(self, users: int) -> None:
        if self._is_in_pass:  # one that is finished has cleared them
            self._tallies[:users].view(np.uint8)[:] = 0
        self._is_in_pass = True

    def add(self, links: Weighed, payoffs: Array) -> None:
        rows, by_slot = len(links.user), payoffs.reshape(-1, BETS + 1)
        threads = threads_for(rows)
        adding = partial(_add, self._tallies, links, by_slot)
        in_parallel(rows, *(partial(adding, n, threads, np.zeros(_BLOCK + _AHEAD, np.uint64)) for n in range(threads)))

    def finish(self, users: int) -> None:
        shares = slices(users, threads_for(users))
        in_parallel(users, *(partial(_finish, self._tallies[share], self.latest.take(share)) for share in shares))
        self._is_in_pass = False

    def forget(self, users: Array) -> None:
        """They have no links left, and their numbers may go to others."""
        self._tallies[users] = np.zeros(1, _TALLY)
        for column in self.latest:
            column[users] = 0


@inline
def _close_sitting(tally: Any) -> None:
    if tally.links > tally.closed_links:
        unit, largest = 1 / (_ONE * max(tally.parts, 1)), 0.0
        for bet in range(BETS):
            wealth = (tally.wealth[bet] if tally.sittings else 1.0) * (1 + tally.gains[bet] * unit)
            tally.wealth[bet], tally.gains[bet], largest = max(wealth, 1e-300), 0, max(largest, wealth)
        if not 1e-50 < largest < 1e50:
            tally.scale += math.log(largest)
            for bet in range(BETS):
                tally.wealth[bet] /= largest
        tally.closed_links = tally.links
        tally.sittings += 1
    tally.parts = 0


@inline
def _clear(tally: Any) -> None:
    """Of one whose last sitting is closed."""
    for bet in range(BETS):
        tally.wealth[bet] = 0
    tally.scale = tally.excess = tally.weight = tally.links = tally.closed_links = tally.sittings = 0


@inline
def _add_link(tally: Any, opens: int, weight: np.int64, slot: int, payoffs: Array) -> None:
    if opens == NEW_SITTING:
        _close_sitting(tally)
    tally.parts += opens > 0
    if slot >= BUCKETS:
        for bet in range(BETS):
            tally.gains[bet] += weight * payoffs[slot, bet]
        tally.excess += weight * payoffs[slot, EXCESS]
        tally.weight += weight
        tally.links += 1


@leaf
def _add(tallies: Array, links: Weighed, payoffs: Array, thread: int, threads: int, rows: Array) -> None:
    """Adds the links of one thread's users. Users are dealt in runs, so that threads do not share cache lines."""
    users = links.user
    for first in range(0, len(users), _BLOCK):
        count = np.uint64(0)
        for offset, user in enumerate(users[first : first + _BLOCK]):
            rows[count] = first + offset
            count += np.uint64((np.int64(user >> 8) * 157 & 255) * threads >> 8 == thread)
        for turn, row in enumerate(rows[:count]):
            coming = np.int64(users[rows[np.uint64(turn + _AHEAD)]])
            prefetch(tallies, coming)
            prefetch(tallies, coming + 1)  # a tally spans two cache lines
            _add_link(tallies[users[row]], links.opens[row], np.int64(links.weight[row]), links.slot[row], payoffs)


@leaf
def _finish(tallies: Array, growth: Growth) -> None:
    for user in range(len(tallies)):
        tally, wealth = tallies[user], 0.0
        if not (tally.links or tally.parts or growth.graded_links[user]):  # as most users are
            continue
        _close_sitting(tally)
        for bet in range(BETS):
            wealth += tally.wealth[bet]
        growth.evidence[user] = tally.scale + math.log(wealth / BETS) if tally.sittings else 0.0
        growth.log_outgrowth[user] = tally.excess / PAYOFF_ONE / (tally.weight + PRIOR_SITTINGS * WEIGHT_ONE)
        growth.graded_links[user], growth.sittings[user] = tally.links, tally.sittings
        _clear(tally)
