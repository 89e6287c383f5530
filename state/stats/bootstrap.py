"""What surprisal looks like when nobody has any skill: in exact form, and by seeded sampling.

Users of equal degree are alike, so both forms need only the histogram of degrees.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..native.arrays import Array
from ..native.kernel import kernel, leaf
from .surprisal import log_binomial

_RARE = 1e-10  # outcomes that a whole group of users reaches less often than this are left out
_ROUNDING = 1e-9  # keeps a surprisal that equals a quantile from passing it


class Degrees(NamedTuple):
    """A histogram: `users[g]` users have `degree[g]` links."""

    degree: Array
    users: Array

    @classmethod
    def of(cls, links: Array) -> Degrees:
        """From each user's number of links. Users without any are left out."""
        most = int(links.max(initial=0))
        common = np.zeros(min(most + 1, 1 << 16), np.int64)
        _count_below(links.astype(np.int32, copy=False), common)
        degree = np.flatnonzero(common[1:] > 0) + 1
        if most < len(common):
            return cls(degree, common[degree])
        rare_degree, rare_users = np.unique(links[links >= len(common)], return_counts=True)
        return cls(np.append(degree, rare_degree), np.append(common[degree], rare_users))

    @classmethod
    def join(cls, parts: Sequence[Degrees]) -> Degrees:
        degree, group = np.unique(np.concatenate([part.degree for part in parts]), return_inverse=True)
        users = np.bincount(group, np.concatenate([part.users for part in parts]), len(degree))
        return cls(degree, users.astype(np.int64))


class LargestSurprisal:
    """The exact distribution of the largest surprisal among all users: the bootstrap with infinitely many draws."""

    def __init__(self, degrees: Degrees, p: float) -> None:
        outcomes = _Outcomes.of(degrees, p, depth=30)  # nobody gets that far in e**-30 of draws
        order = np.argsort(outcomes.tail)
        users = degrees.users[outcomes.group[order]]
        tail, chance = outcomes.tail[order], outcomes.chance[order]
        self._surprisal = -np.log(tail)  # falling
        self._reaching = np.cumsum(users * chance)  # users expected at or above each surprisal
        # Going down past an outcome takes one user's P(S < s) from 1 - tail + chance to 1 - tail.
        self._reached = -np.expm1(-np.cumsum(users * np.log1p(chance / (1 - tail))))

    @property
    def mean(self) -> float:
        """The paper's threshold."""
        return float((self._reached * -np.diff(self._surprisal, append=0.0)).sum())

    def quantile(self, level: float) -> float:
        place = np.searchsorted(self._reached, 1 - level, side="right")
        return float(self._surprisal[place]) + _ROUNDING if place < len(self._surprisal) else 0.0

    def users_above(self, threshold: float) -> float:
        """How many users pass a threshold by chance, if under 30. At the mean, this is the paper's null level."""
        outcomes = np.count_nonzero(self._surprisal > threshold)
        return float(self._reaching[outcomes - 1]) if outcomes else 0.0


class SampledBootstrap:
    """The paper's bootstrap. `top[draw, rank]` holds each draw's largest surprisals, falling, padded with zeros."""

    def __init__(self, degrees: Degrees, p: float, *, draws: int = 10_000, ranks: int = 100, seed: int = 0) -> None:
        # Only users high enough to matter are drawn: too few for `ranks` would be over eight deviations out.
        outcomes = _Outcomes.of(degrees, p, depth=ranks + 10 * math.sqrt(ranks) + 40)
        groups, sizes = np.unique(outcomes.group, return_counts=True)
        bounds = np.append(0, np.cumsum(sizes))
        largest = np.zeros((draws, ranks))
        _draw(degrees.users[groups], bounds, outcomes.tail, np.random.default_rng(seed), largest)
        self.top = np.sort(largest)[:, ::-1]

    @property
    def threshold(self) -> float:
        return float(self.top[:, 0].mean())

    @property
    def null_level(self) -> float:
        """The mean number of users above the threshold."""
        return float((self.top > self.threshold).sum(axis=1).mean())


class _Outcomes(NamedTuple):
    """For each group and each likely number of discoveries, largest first: P(that many) and P(at least that many)."""

    group: Array
    chance: Array
    tail: Array

    @classmethod
    def of(cls, degrees: Degrees, p: float, depth: float) -> _Outcomes:
        """Complete down to a surprisal that `depth` users reach on average. Below that, some may be left out."""
        groups = len(degrees.degree) if 0 < p < 1 else 0
        room = int((20 * np.sqrt(degrees.degree[:groups] * p) + 40).sum())
        outcomes = cls(np.empty(room, np.int64), np.empty(room), np.empty(room))
        count = _list_outcomes(degrees.degree[:groups], degrees.users, p, float(depth), np.zeros(64), outcomes)
        return cls(*(column[:count] for column in outcomes))


@leaf
def _count_below(values: Array, counts: Array) -> None:
    for value in values:
        if value < len(counts):
            counts[np.uint32(value)] += 1


@leaf
def _list_outcomes(degree: Array, users: Array, p: float, depth: float, expected: Array, out: _Outcomes) -> int:
    """Narrows the tails it lists as it goes. `expected[h]` gathers the users expected at tails just below 2**-h."""
    group, chance, tail = out
    odds = p / (1.0 - p)
    count, halvings, deeper = 0, 0, 0.0
    widest = 1.0 - 1e-6  # past a tail this near to 1 the surprisal is as good as 0
    for g in range(len(degree)):
        links = degree[g]
        found = max(1, int(links * p))
        exactly = math.exp(log_binomial(links, found, p))
        while found < links and exactly * users[g] > _RARE:
            exactly *= odds * (links - found) / (found + 1)
            found += 1
        at_least = exactly
        while found > 0 and at_least < widest and count < len(group):
            group[count], chance[count], tail[count] = g, exactly, at_least
            count += 1
            if exactly * users[g] > 1e-3:  # the rest add too little to be worth a logarithm
                expected[min(int(-math.log2(at_least)), len(expected) - 1)] += exactly * users[g]
                deeper += exactly * users[g]
            exactly *= found / (odds * (links - found + 1))
            at_least += exactly
            found -= 1
        while deeper - expected[halvings] >= depth:
            deeper, halvings, widest = deeper - expected[halvings], halvings + 1, 0.5 ** (halvings + 1)
    return count


@kernel
def _draw(users: Array, bounds: Array, tail: Array, rng: np.random.Generator, top: Array) -> None:
    """Jumps from one user with a listed outcome to the next, so the cost does not grow with the population."""
    hazards = np.array([-math.log1p(-tail[end - 1]) for end in bounds[1:]])
    for row in top:
        wait = rng.standard_exponential()
        for g, hazard in enumerate(hazards):
            left = users[g]
            while wait < left * hazard:
                left -= int(wait / hazard) + 1
                wait = rng.standard_exponential()
                outcome, luck = bounds[g + 1] - 1, rng.random() * tail[bounds[g + 1] - 1]
                while outcome > bounds[g] and luck < tail[outcome - 1]:
                    outcome -= 1
                _keep_largest(row, -math.log(tail[outcome]))
            wait -= left * hazard


@leaf
def _keep_largest(heap: Array, value: float) -> None:
    """The least is on top of the heap, and gives way to a larger value."""
    if value > heap[0]:
        place, child = 0, 1
        while child < len(heap):
            child += heap[min(child + 1, len(heap) - 1)] < heap[child]
            if heap[child] >= value:
                break
            heap[place], place, child = heap[child], child, 2 * child + 1
        heap[place] = value
