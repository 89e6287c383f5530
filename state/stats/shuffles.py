"""Shuffles: users are dealt again among links or sittings that are close in time, which removes skill and no more."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, distinct
from ..native.kernel import inline, kernel, leaf

BLOCK = 50

# What the test looks for: a share of users, 0.1 / r^2, whose chance is r times what their timing explains.
_ADVANTAGES = (1.4, 2.0, 4.0, 8.0, 16.0, 32.0)
_SHARE = 0.1
_ENOUGH_AS_LARGE = 40  # shuffles that match the log, after which more could not make it stand out
_KNOWN_REPEATS = 16


def blocks_of(times_ns: Array, size: int = BLOCK) -> Array:
    """The bounds of runs of about `size` of these ascending times. Equal times are never parted."""
    starts = np.searchsorted(times_ns, times_ns[: max(len(times_ns) - size + 1, 1) : size])
    return np.append(distinct(starts), len(times_ns))


def blocks_by_kind(kinds: Array, times_ns: Array, size: int = BLOCK) -> tuple[Array, Array]:
    """The rows in order of their kind, a whole number, and then the bounds of each kind's `blocks_of`."""
    kinds = (kinds - kinds.min(initial=0)).astype(np.int64)
    narrow = kinds.astype(np.min_scalar_type(kinds.max(initial=0)))  # which sorts fastest
    order = np.argsort(narrow, kind="stable")
    edges = np.unique(np.append(0, np.bincount(kinds).cumsum()))
    starts = [first + blocks_of(times_ns[order[first:end]], size)[:-1] for first, end in pairwise(edges)]
    return order, np.concatenate([*starts, [len(order)]])


def shuffled(users: Array, bounds: Array, rng: np.random.Generator) -> Array:
    """The users, dealt again within each block."""
    dealt = users.copy()
    _deal(dealt, bounds, np.diff(bounds), rng)
    return dealt


class Hits(NamedTuple):
    """The blocks that hold a hit. The others play no part in a test, and they are most of a log."""

    users: Array
    hit: Array
    bounds: Array
    counts: Array
    """The hits in each block."""

    @classmethod
    def of(cls, users: Array, hit: Array, bounds: Array) -> "Hits":
        sizes, counts = np.diff(bounds), np.add.reduceat(hit, bounds[:-1], dtype=np.int64)
        live = (counts > 0).repeat(sizes)
        return cls(users[live], hit[live], np.append(0, np.cumsum(sizes[counts > 0])), counts[counts > 0])

    def dealt(self, rng: np.random.Generator) -> Array:
        """Who holds the hits after a shuffle."""
        holders = np.empty(self.counts.sum(), self.users.dtype)
        _deal_hits(self.users.copy(), self.bounds, self.counts, holders, rng)
        return holders

    def moved(self) -> float:
        """The share that a shuffle hands to another user. Near 0, a shuffle is the log itself and tests nothing."""
        return 1 - _kept_share(self.users, self.hit, self.bounds, np.zeros(self.users.max() + 1, np.int32))

    def p_value(self, draws: int, rng: np.random.Generator) -> float:
        """The chance that a shuffle gathers the hits on a few users as much as the log does."""
        sizes = np.diff(self.bounds)
        users = np.unique(self.users, return_inverse=True)[1].astype(np.uint32)
        expected = np.bincount(users, (self.counts / sizes).repeat(sizes))
        return _rank_among_shuffles(users, self.bounds, self.counts, users[self.hit], expected, draws, rng)


@kernel
def _deal(users: Array, bounds: Array, dealt: Array, rng: np.random.Generator) -> None:
    """Gives the first `dealt[block]` places of each block to users drawn from all of it."""
    for block in range(len(dealt)):
        for place in range(bounds[block], bounds[block] + dealt[block]):
            other = place + int(rng.random() * (bounds[block + 1] - place))
            users[place], users[other] = users[other], users[place]


@kernel
def _deal_hits(users: Array, bounds: Array, hits: Array, holders: Array, rng: np.random.Generator) -> None:
    """Only the hits are visited, so a shuffle costs little."""
    _deal(users, bounds, hits, rng)
    held = 0
    for block in range(len(hits)):
        for place in range(bounds[block], bounds[block] + hits[block]):
            holders[held] = users[place]
            held += 1


@inline
def _log_ratio(hits: int, expected: float) -> float:
    """The log likelihood ratio of one user's having an advantage, against none, taking their hits as Poisson."""
    largest, total = 0.0, 1.0  # the sum is total * e^largest
    for advantage in _ADVANTAGES:
        term = math.log(_SHARE) + (hits - 2) * math.log(advantage) - (advantage - 1) * expected
        if term > largest:
            largest, total = term, total * math.exp(largest - term) + 1
        else:
            total += math.exp(term - largest)
    return largest + math.log(total)


@kernel
def _rank_among_shuffles(
    users: Array, bounds: Array, hits: Array, holders: Array, expected: Array, draws: int, rng: np.random.Generator
) -> float:
    """`holders` are the log's own at first. It stops early as in Besag and Clifford's sequential test."""
    counts = np.zeros(len(expected), np.int32)
    base, slope = np.empty(len(expected)), np.empty(len(expected))
    for user in range(len(expected)):
        base[user] = _log_ratio(0, expected[user])
        slope[user] = _log_ratio(1, expected[user]) - base[user]
    known = np.full((len(expected), _KNOWN_REPEATS), np.nan)  # what a user adds, by their hits from 2 on
    in_log, as_large = 0.0, 0
    for draw in range(1 + draws):
        if draw:
            _deal_hits(users, bounds, hits, holders, rng)
        for user in holders:
            counts[user] += 1
        evidence = 0.0
        for user in holders:
            found, counts[user] = counts[user], 0
            # Only repeats count. A busy user cannot take an item twice, as they can in a shuffle, so single hits
            # fall to occasional users more often in the log than in its shuffles, with no skill at all.
            if found > 1:
                own = known[user, found - 2] if found - 2 < _KNOWN_REPEATS else math.nan
                if math.isnan(own):
                    own = _log_ratio(found, expected[user]) - base[user] - found * slope[user]
                    if found - 2 < _KNOWN_REPEATS:
                        known[user, found - 2] = own
                evidence += own
        if not draw:
            in_log = evidence
        elif evidence >= in_log - 1e-7:
            as_large += 1
            if as_large == _ENOUGH_AS_LARGE:
                return as_large / draw
    return (1 + as_large) / (1 + draws)


@leaf
def _kept_share(users: Array, hit: Array, bounds: Array, counts: Array) -> float:
    kept = hits = 0.0
    for block in range(len(bounds) - 1):
        links = range(bounds[block], bounds[block + 1])
        for link in links:
            counts[users[link]] += 1
        for link in links:
            kept += hit[link] * counts[users[link]] / len(links)
            hits += hit[link]
        for link in links:
            counts[users[link]] = 0
    return kept / hits
