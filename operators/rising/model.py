"""The online model: from an item's features, the probability that it will be in the top tenth.

1. Adoption speed gives a first guess at the item's rank among its peers.
2. A Bayesian linear regression on all the features learns what that guess misses.
3. Its correction counts only as far as it has lately been clearly right about outcomes that it had not yet learned.
4. A logistic regression turns the corrected guess into a probability.
"""

import math
from typing import Any

import msgspec
import numpy as np
import polars as pl

from ...state.native.arrays import Array
from ...state.rising.editions import scores
from ...state.rising.features import FEATURES
from ...state.rising.peers import TOP_SHARE
from ..branches.river_models import load_linear_models

_LEAST_ROUND, _MOST_ROUND = 32, 2000  # outcomes
_LEAST_OUTCOMES = 200  # before which the model does not count as trained

_SPEED_WEIGHTS = np.array([0.03 * (name in ("speed", "speed_in_links")) for name in FEATURES])
_RANK_POWER = 5  # the regression's target is the rank to this power, since it is the top that matters
_RIDGE = 200.0  # the prior, that speed misses nothing, is worth this many outcomes
_MOST_MEMORY = 10_000  # outcomes
_STANDARD_ERRORS = 2.0  # of the agreement, which are put down to chance
_LEAST_BOLDNESS = 0.5  # so that a few small corrections earn little trust
_TRUST_AGEING = 2  # trust fades at least as fast as the log grows, to this power
_CALIBRATION_RATE, _CALIBRATION_MEMORY, _LONGEST_STEP = 25.0, 3000, 5.0


class ModelState(msgspec.Struct, kw_only=True):
    """All that the model has learned, in plain numbers that do not depend on how river holds them."""

    outcomes: int = 0
    precision: list[list[float]] = msgspec.field(default_factory=lambda: (_RIDGE * np.eye(len(FEATURES))).tolist())
    natural_mean: list[float] = msgspec.field(default_factory=lambda: [0.0] * len(FEATURES))
    agreement: float = 0.0
    """The faded sum of correction times miss."""
    boldness: float = 0.0
    """The faded sum of the correction squared."""
    agreement_variance: float = 0.0
    slope: float = 1.5
    intercept: float = -2.5


class RisingModel:
    def __init__(self, state: ModelState | None = None) -> None:
        load_linear_models()
        from river import linear_model, optim

        state = state or ModelState()
        self.outcomes, self._agreement, self._boldness = state.outcomes, state.agreement, state.boldness
        self._agreement_variance = state.agreement_variance
        self._regression = _FadingRegression(np.array(state.precision), np.array(state.natural_mean))
        self._calibration = linear_model.LogisticRegression(
            optim.SGD(1.0),
            intercept_lr=1.0,
            intercept_init=state.intercept,
            initializer=optim.initializers.Constant(state.slope),
        )
        self._calibration.learn_one({"score": 0.0}, False, w=0.0)  # river sets a first weight only when it learns

    @property
    def trained(self) -> bool:
        return self.outcomes >= _LEAST_OUTCOMES

    @property
    def round_size(self) -> int:
        """How many outcomes to learn from next: few while every one counts, and more once the model is steady."""
        return min(max(self.outcomes // 50, _LEAST_ROUND), _MOST_ROUND)

    @property
    def trust(self) -> float:
        """From 0, where forecasts follow adoption speed alone, to 1."""
        beyond_chance = self._agreement - _STANDARD_ERRORS * math.sqrt(self._agreement_variance)
        earned = beyond_chance / (self._boldness + _LEAST_BOLDNESS)
        return min(max(earned, 0.0), 1.0)

    def edition(self, after_ns: int) -> tuple[Any, ...]:
        """A row of `EDITION`."""
        weights, calibration = _SPEED_WEIGHTS + self.trust * self._regression.weights, self._calibration
        return after_ns, weights, calibration.weights["score"], calibration.intercept, self.trained

    def learn(self, features: Array, gained: Array, growth: float = 1.0) -> None:
        """From items that were forecast one after another, while the log grew by the factor `growth`.

        They are ranked against each other.
        """
        low, high = rank_spans(gained, np.sort(gained))
        corrections = features @ self._regression.weights
        self.outcomes += len(gained)
        self._calibrate(scores(features @ _SPEED_WEIGHTS + self.trust * corrections), share_in_top(low, high))

        # Centred within the training round, so that what merely changes with the times teaches nothing.
        centred = features - features.mean(axis=0, dtype=np.float64)
        power = _RANK_POWER + 1
        # The mean of the target over the ranks that an item's ties span.
        targets = (high**power - low**power) / (power * (high - low))
        misses = targets - targets.mean() - centred @ _SPEED_WEIGHTS
        corrections = corrections - corrections.mean()
        kept = math.exp(-len(gained) / min(self.outcomes, _MOST_MEMORY))
        # A fixed catalogue triggers in one rush as the log begins. That says little of the few items that come later.
        trust_kept, agreements = min(kept, growth**-_TRUST_AGEING) ** 2, corrections * misses
        self._agreement = trust_kept * self._agreement + float(agreements.sum())
        self._agreement_variance = trust_kept**2 * self._agreement_variance + float(agreements @ agreements)
        self._boldness = trust_kept * self._boldness + float(corrections @ corrections)
        self._regression.learn(centred, misses, kept)

    def state(self) -> ModelState:
        return ModelState(
            outcomes=self.outcomes,
            precision=self._regression.precision.tolist(),
            natural_mean=self._regression.natural_mean.tolist(),
            agreement=self._agreement,
            boldness=self._boldness,
            agreement_variance=self._agreement_variance,
            slope=float(self._calibration.weights["score"]),
            intercept=float(self._calibration.intercept),
        )

    def _calibrate(self, given: Array, in_top: Array) -> None:
        step = min(_CALIBRATION_RATE * len(given) / min(self.outcomes, _CALIBRATION_MEMORY), _LONGEST_STEP)
        # An item tied at the edge of the top tenth is partly in it, so each comes twice: as a hit and as a miss.
        self._calibration.learn_many(
            pl.DataFrame({"score": np.tile(given, 2)}),
            pl.Series(np.repeat([1.0, 0.0], len(given))),
            w=pl.Series(2 * step * np.append(in_top, 1 - in_top)),
        )


def rank_spans(gained: Array, peers_sorted: Array) -> tuple[Array, Array]:
    """The share of peers that gained less, and the share that gained no more. The peers include the item."""
    low, high = (np.searchsorted(peers_sorted, gained, side) / len(peers_sorted) for side in ("left", "right"))
    return low, high


def share_in_top(low: Array, high: Array) -> Array:
    shares: Array = np.clip((high - (1 - TOP_SHARE)) / (high - low), 0.0, 1.0)
    return shares


class _FadingRegression:
    """A Bayesian linear regression that forgets old data but not its prior, which river's `smoothing` would."""

    def __init__(self, precision: Array, natural_mean: Array) -> None:
        self.precision = precision.reshape(len(FEATURES), len(FEATURES))
        self.natural_mean = natural_mean.reshape(len(FEATURES))
        self._solve()

    def learn(self, features: Array, targets: Array, kept: float) -> None:
        """What was learned before keeps the share `kept` of its weight."""
        self.precision = kept * self.precision + (1 - kept) * _RIDGE * np.eye(len(FEATURES)) + features.T @ features
        self.natural_mean = kept * self.natural_mean + features.T @ targets
        self._solve()

    def _solve(self) -> None:
        self.weights = np.linalg.solve(self.precision, self.natural_mean)
