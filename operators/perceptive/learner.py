"""Learning who has high perceptibility from how they rate, and finding out whether that worked."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct
from scipy import special

from ...state.native.arrays import Array
from ...state.perceptive.behaviour import COUNTS, FEATURES, PAPER_FEATURES
from ...state.perceptive.feature_rows import scale_of, standardized
from .classifier import Classifier, LinearState, TreesState, classifier
from .sampling import StratifiedSample, balanced_draws
from .settings import FeatureSet, ModelName

FeaturesOf: TypeAlias = Callable[[Array], Array]
"""From users to their rows of `FEATURES`."""

_MOST_DRAWS_PER_USER = 4
_CHANCE = 0.001  # of passing one validation with no skill; low, because one follows every training round
_MOST_STEPS, _RIDGE, _STEADY = 100, 1e-12, 1e-13  # of the calibration


class Validation(NamedTuple):
    """How the classifier did on users it has never learned from."""

    tested_users: int
    base_rate: float
    precision: float
    p_value: float
    slope: float
    offset: float
    """These two turn a score into the log odds of high perceptibility."""


class LearnerState(Struct):
    """The fields of `Learner`, as plain data."""

    rounds: int
    trained_at: tuple[int, int]
    boundary: float
    validation: Validation | None
    mean: list[float]
    deviation: list[float]
    classifier: LinearState | TreesState | None


class Learner:
    """A classifier with its scale and its latest validation. It holds no user's id or number."""

    def __init__(self, model: ModelName, features: FeatureSet, sample: int, seed: int) -> None:
        self.feature_names = PAPER_FEATURES if features == "paper" else FEATURES
        self.rounds = 0
        self.trained_at = (0, 0)
        """How many ratings and hits there were at the last training round."""
        self.boundary = np.inf
        """A score this high says yes. It flags as many of the users learned from as were high."""
        self.validation: Validation | None = None
        self._model, self._sample, self._seed = model, sample, seed
        self._classifier: Classifier | None = None
        self._is_count = np.isin(self.feature_names, COUNTS)
        self._mean = self._deviation = np.empty(0)

    @property
    def is_trusted(self) -> bool:
        """Whether the latest validation showed that it beats the base rate."""
        validation = self.validation
        return (
            validation is not None
            and validation.p_value < _CHANCE
            and validation.precision > validation.base_rate
            and validation.slope > 0
        )

    def train(self, users: Array, high: Array, features_of: FeaturesOf, brief: bool = False) -> bool:
        """Learn from a sample of the shuffled `users`. Returns false if they are all of one class."""
        if high.all() or not high.any():
            return False
        # Counts grow for ever but the label is a rank, so each user is seen relative to the users of the day.
        self._mean, self._deviation = scale_of(features_of(users[: self._sample]), self._is_count)

        sample = StratifiedSample.choose(users, high, self._sample)
        rows = self._standard(features_of(sample.users))
        size = min(self._sample, _MOST_DRAWS_PER_USER * len(users)) // (4 if brief else 1)
        draws = balanced_draws(sample.high, size, np.random.default_rng([self._seed, self.rounds]))
        self._classifier = self._classifier or classifier(self._model, self._seed)
        self._classifier.learn(rows[draws], sample.high[draws])
        self.boundary = sample.boundary(self._classifier.scores(rows))
        self.rounds += 1
        return True

    def validate(self, users: Array, high: Array, features_of: FeaturesOf) -> None:
        """Test and calibrate on a sample of shuffled `users` that `train` has never been given."""
        if high.all() or not high.any():
            self.validation = None
            return
        sample = StratifiedSample.choose(users, high, self._sample)
        scores, base_rate = self.scores(features_of(sample.users)), float(high.mean())
        flagged = scores >= self.boundary
        precision = sample.grade(flagged).precision
        self.validation = Validation(
            len(scores), base_rate, precision, _p_value(sample.high, flagged), *_calibrate(scores, sample)
        )

    def scores(self, features: Array) -> Array:
        assert self._classifier is not None
        return self._classifier.scores(self._standard(features))

    def probabilities(self, features: Array) -> Array:
        """Of high perceptibility, or NaN until a validation has calibrated the scores."""
        if self.validation is None:
            return np.full(len(features), np.nan)
        probabilities: Array = special.expit(self.validation.slope * self.scores(features) + self.validation.offset)
        return probabilities

    def state(self) -> LearnerState:
        scale = self._mean.tolist(), self._deviation.tolist()
        learned = self._classifier.state() if self._classifier else None
        return LearnerState(self.rounds, self.trained_at, self.boundary, self.validation, *scale, learned)

    def restore(self, state: LearnerState) -> None:
        """Raises `ValueError`, and stays untrained, if the state does not fit."""
        if state.classifier is None:
            return
        self._mean, self._deviation = np.reshape([state.mean, state.deviation], (2, len(self.feature_names)))
        self._classifier = classifier(self._model, self._seed, state.classifier)
        self.rounds, self.boundary, self.validation = state.rounds, state.boundary, state.validation
        # Trees grown from only the newest rounds are not quite those that were validated, so a round is due.
        if isinstance(state.classifier, LinearState) or state.classifier.is_whole:
            self.trained_at = state.trained_at

    def _standard(self, features: Array) -> Array:
        return standardized(features, self._is_count, self._mean, self._deviation)


def _p_value(high: Array, flagged: Array) -> float:
    """Fisher's exact test: the chance of flagging at least as many high users blindly.

    This and the next are written out, since `scipy.stats` and `scipy.optimize` take half a second to import.
    """

    def log_ways(among: int, chosen: Array | int) -> Array:
        ways: Array = special.gammaln(among + 1) - special.gammaln(chosen + 1) - special.gammaln(among - chosen + 1)
        return ways

    highs, flags = int(high.sum()), int(flagged.sum())
    right = np.arange(np.count_nonzero(high & flagged), min(highs, flags) + 1)
    log_chances = log_ways(highs, right) + log_ways(len(high) - highs, flags - right) - log_ways(len(high), flags)
    return min(float(np.exp(log_chances).sum()), 1.0)


def _calibrate(scores: Array, sample: StratifiedSample) -> tuple[float, float]:
    """Platt's method: a logistic curve, fitted by Newton's steps to labels softened by how few there are."""
    high = sample.weights[sample.high].sum()
    low = sample.weights.sum() - high
    targets = np.where(sample.high, (high + 1) / (high + 2), 1 / (low + 2))
    design, weights = np.stack([scores, np.ones(len(scores))]), sample.weights / (high + low)

    def loss(line: Array) -> float:
        odds = line @ design
        return float(weights @ (np.logaddexp(0, odds) - targets * odds))

    line = np.array([0, np.log(high / low)])
    least = loss(line)
    for _ in range(_MOST_STEPS):
        fitted = special.expit(line @ design)
        gradient, curvature = (
            design @ (weights * (fitted - targets)),
            design * (weights * fitted * (1 - fitted)) @ design.T,
        )
        step = np.linalg.solve(curvature + _RIDGE * np.eye(2), gradient)
        while gradient @ step > _STEADY and (after := loss(line - step)) > least:
            step /= 2
        if not gradient @ step > _STEADY:
            break
        line, least = line - step, after
    return float(line[0]), float(line[1])
