"""Timing-kept shuffles: users are dealt again among links that are close in time, which removes skill and no more."""

import math
from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, frozen
from ..native.kernel import inline, kernel, leaf

BLOCK_LINKS = 50

# What the test looks for: a share of users, 0.1 / r^2, whose chance is r times what their timing explains.
_ADVANTAGES = (2.0, 4.0, 8.0, 16.0, 32.0)
_SHARE = 0.1


def blocks_of(times_ns: Array) -> Array:
    """The bounds of runs of about `BLOCK_LINKS` of these ascending times. Equal times are never parted."""
    starts = np.searchsorted(times_ns, times_ns[: max(len(times_ns) - BLOCK_LINKS + 1, 1) : BLOCK_LINKS])
    return np.append(np.unique(starts), len(times_ns))


def shuffled(users: Array, bounds: Array, rng: np.random.Generator) -> Array:
    """The users, dealt again within each block."""
    dealt = users.copy()
    _deal(dealt, bounds, np.diff(bounds), rng)
    return dealt


class Concentration(NamedTuple):
    """How far the hits gather on a few users, in the log and in each of its shuffles."""

    evidence: float
    """What repeated hits add to the log likelihood ratio of some users having an advantage, against none."""
    shuffled_evidence: Array
    shuffled_passing: Array
    """Users with as many hits as they needed."""
    moved: float
    """The share of hits that a shuffle hands to another user. Near 0, a shuffle is the log itself and tests nothing."""

    @property
    def p_value(self) -> float:
        as_large = np.count_nonzero(self.shuffled_evidence >= self.evidence - 1e-7)
        return (1 + int(as_large)) / (1 + len(self.shuffled_evidence))


def concentration(
    users: Array, times_ns: Array, hit: Array, needed: Array, draws: int, rng: np.random.Generator
) -> Concentration:
    """Compare links in time order, some of them hits, with `draws` shuffles. `needed` has a count for every user."""
    bounds = blocks_of(times_ns)
    sizes, hits = np.diff(bounds), np.add.reduceat(hit, bounds[:-1], dtype=np.int64)
    # Blocks without a hit play no part, and they are most of a log.
    live = (hits > 0).repeat(sizes)
    users, hit, sizes, hits = users[live], hit[live], sizes[hits > 0], hits[hits > 0]
    bounds = np.append(0, np.cumsum(sizes))
    expected = np.bincount(users, (hits / sizes).repeat(sizes), len(needed))
    kept = _kept_share(users, hit, bounds, np.zeros(len(needed), np.int32))

    evidence, passing = np.zeros(1 + draws), np.zeros(1 + draws, np.int64)
    _weigh_shuffles(users, bounds, hits, users[hit], expected, frozen(needed, np.int64), rng, evidence, passing)
    return Concentration(float(evidence[0]), evidence[1:], passing[1:], 1 - kept)


@kernel
def _deal(users: Array, bounds: Array, dealt: Array, rng: np.random.Generator) -> None:
    """Gives the first `dealt[block]` places of each block to users drawn from all of it."""
    for block in range(len(dealt)):
        for place in range(bounds[block], bounds[block] + dealt[block]):
            other = place + int(rng.random() * (bounds[block + 1] - place))
            users[place], users[other] = users[other], users[place]


@inline
def _log_ratio(hits: int, expected: float) -> float:
    """One user's part of the evidence, taking their hits as Poisson."""
    largest, total = 0.0, 1.0  # the sum is total * e^largest
    for advantage in _ADVANTAGES:
        term = math.log(_SHARE) + (hits - 2) * math.log(advantage) - (advantage - 1) * expected
        if term > largest:
            largest, total = term, total * math.exp(largest - term) + 1
        else:
            total += math.exp(term - largest)
    return largest + math.log(total)


@kernel
def _weigh_shuffles(
    users: Array,
    bounds: Array,
    hits: Array,
    holders: Array,
    expected: Array,
    needed: Array,
    rng: np.random.Generator,
    evidence: Array,
    passing: Array,
) -> None:
    """Row 0 is for the log's own `holders` of the hits. Only they are visited, so a shuffle costs little."""
    counts = np.zeros(len(expected), np.int32)
    base, slope = np.empty(len(expected)), np.empty(len(expected))
    for user in range(len(expected)):
        base[user] = _log_ratio(0, expected[user])
        slope[user] = _log_ratio(1, expected[user]) - base[user]
    for draw in range(len(evidence)):
        if draw:
            _deal(users, bounds, hits, rng)
            held = 0
            for block in range(len(hits)):
                for place in range(bounds[block], bounds[block] + hits[block]):
                    holders[held] = users[place]
                    held += 1
        for user in holders:
            counts[user] += 1
        for user in holders:
            found, counts[user] = counts[user], 0
            passing[draw] += found >= needed[user]
            # Only repeats count. A busy user cannot take an item twice, as they can in a shuffle, so single hits
            # fall to occasional users more often in the log than in its shuffles, with no skill at all.
            if found > 1:
                evidence[draw] += _log_ratio(found, expected[user]) - base[user] - found * slope[user]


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
