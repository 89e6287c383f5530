"""Which users a classifier learns from, and which it is tested on. Seeded, and blind to users' numbers."""

from typing import NamedTuple

import numpy as np

from ...state.native.arrays import Array
from ...state.perceptive.ratings import Ratings

HELD_OUT_SHARE = 0.3


class Split(NamedTuple):
    """All users in a shuffled order. Whether one is held out follows from their id, and so never changes."""

    learned_from: Array
    held_out: Array

    @classmethod
    def of(cls, ratings: Ratings, seed: int) -> "Split":
        return cls(*(users[np.argsort(draws)] for users, draws in _sides(ratings, ratings.users(), seed)))

    @classmethod
    def for_samples(cls, ratings: Ratings, users: Array, high: Array, size: int, seed: int) -> "Split":
        """Of these users, in order only as far as samples of this size reach. `high` is by user."""
        sides = []
        for own, draws in _sides(ratings, users, seed):
            is_high, is_sorted = high[own], np.ones(len(own), np.bool_)
            if (reach := size + np.count_nonzero(is_high)) < len(own):
                is_sorted = is_high | (draws <= np.partition(draws, reach)[reach])
            sides.append(np.append(own[is_sorted][np.argsort(draws[is_sorted])], own[~is_sorted]))
        return cls(*sides)

    def among(self, wanted: Array) -> "Split":
        return Split(*(users[wanted[users]] for users in self))


def _sides(ratings: Ratings, users: Array, seed: int) -> list[tuple[Array, Array]]:
    """The users learned from and those held out, each with the draws that shuffle them."""
    odd = np.random.default_rng(seed).integers(2**64, dtype=np.uint64) | np.uint64(1)
    draws = ratings.user_hashes[users] * odd
    is_held_out = draws < np.uint64(HELD_OUT_SHARE * 2**64)
    return [(users[rows], draws[rows]) for rows in map(np.flatnonzero, (~is_held_out, is_held_out))]


class StratifiedSample(NamedTuple):
    """Users to test on. Each stands for `weights` users like them."""

    users: Array
    high: Array
    weights: Array

    @classmethod
    def choose(cls, users: Array, high: Array, size: int) -> "StratifiedSample":
        """Up to `size` of the shuffled `users`, with room kept for the rare ones whose perceptibility is `high`."""
        rare, common = np.flatnonzero(high), np.flatnonzero(~high)
        rare_count = min(len(rare), max(size // 2, size - len(common)))
        common_count = min(len(common), size - rare_count)
        rows = np.sort(np.concatenate([rare[:rare_count], common[:common_count]]))
        weights = np.where(high[rows], len(rare) / max(rare_count, 1), len(common) / max(common_count, 1))
        return cls(users[rows], high[rows], weights)

    def boundary(self, scores: Array) -> float:
        """The score from which as many users are flagged as are high."""
        order = np.argsort(-scores, kind="stable")
        place = np.searchsorted(np.cumsum(self.weights[order]), self.weights[self.high].sum())
        return float(scores[order[min(place, len(order) - 1)]])

    def grade(self, flagged: Array) -> "Grade":
        return Grade(*(float(self.weights[rows].sum()) for rows in (flagged & self.high, flagged, self.high)))


class Grade(NamedTuple):
    right: float = 0.0
    flagged: float = 0.0
    high: float = 0.0

    def plus(self, other: "Grade") -> "Grade":
        return Grade(self.right + other.right, self.flagged + other.flagged, self.high + other.high)

    @property
    def precision(self) -> float:
        return self.right and self.right / self.flagged

    @property
    def recall(self) -> float:
        return self.right and self.right / self.high

    @property
    def f(self) -> float:
        return self.right and 2 * self.right / (self.flagged + self.high)


def balanced_draws(high: Array, size: int, generator: np.random.Generator) -> Array:
    """Rows to learn from, in random order and with repeats, half of them from each class."""
    halves = [np.resize(generator.permutation(np.flatnonzero(rows)), size // 2) for rows in (high, ~high)]
    return generator.permutation(np.concatenate(halves))
