"""Learning who has high perceptibility from how they rate, and finding out whether that worked."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from ...state.native.arrays import Array
from ...state.perceptive.behaviour import COUNTS, FEATURES, PAPER_FEATURES
from .classifier import Classifier
from .sampling import Panel, balanced_draws
from .settings import FeatureSet, ModelName

FeaturesOf: TypeAlias = Callable[[Array], Array]
"""From users to their rows of `FEATURES`."""

_MOST_DRAWS_PER_USER = 4
_CHANCE = 0.001  # of passing one exam with no skill; low, because there is an exam after every lesson


class Exam(NamedTuple):
    """How the classifier did on users it has never learned from."""

    tested_users: int
    base_rate: float
    precision: float
    p_value: float
    slope: float
    offset: float
    """These two turn a score into the log odds of high perceptibility."""


class Learner:
    """A classifier with its scale and its latest exam. It holds nothing about any one user."""

    def __init__(self, model: ModelName, features: FeatureSet, sample: int, seed: int) -> None:
        self.feature_names = PAPER_FEATURES if features == "paper" else FEATURES
        self.lessons = 0
        self.taught_at = (0, 0)
        """For its teacher: how many ratings and hits there were at the last lesson."""
        self.boundary = np.inf
        """A score this high says yes. It flags as many of the users learned from as were high."""
        self.exam: Exam | None = None
        self._model, self._sample, self._seed = model, sample, seed
        self._classifier: Classifier | None = None
        self._is_count = np.isin(self.feature_names, COUNTS)
        self._mean = self._deviation = np.empty(0)

    @property
    def is_trusted(self) -> bool:
        """Whether the latest exam showed that it beats the base rate."""
        exam = self.exam
        return exam is not None and exam.p_value < _CHANCE and exam.precision > exam.base_rate and exam.slope > 0

    def study(self, users: Array, high: Array, features_of: FeaturesOf, brief: bool = False) -> bool:
        """Learn from a sample of the shuffled `users`. Returns false if they are all of one class."""
        if high.all() or not high.any():
            return False
        # Counts grow for ever but the label is a rank, so each user is seen relative to the users of the day.
        typical = np.ma.masked_invalid(self._tamed(features_of(users[: self._sample])))
        self._mean, deviation = typical.mean(axis=0).filled(np.nan), typical.std(axis=0).filled(0)
        self._deviation = np.where(deviation > 1e-9, deviation, 1)

        panel = Panel.choose(users, high, self._sample)
        rows = self._standard(features_of(panel.users))
        size = min(self._sample, _MOST_DRAWS_PER_USER * len(users)) // (4 if brief else 1)
        draws = balanced_draws(panel.high, size, np.random.default_rng([self._seed, self.lessons]))
        self._classifier = self._classifier or Classifier(self._model, self._seed)
        self._classifier.learn(rows[draws], panel.high[draws])
        self.boundary = panel.boundary(self._classifier.scores(rows))
        self.lessons += 1
        return True

    def sit_exam(self, users: Array, high: Array, features_of: FeaturesOf) -> None:
        """Test and calibrate on a sample of shuffled `users` that `study` has never been given."""
        if high.all() or not high.any():
            self.exam = None
            return
        panel = Panel.choose(users, high, self._sample)
        scores, base_rate = self.scores(features_of(panel.users)), float(high.mean())
        flagged = scores >= self.boundary
        precision = panel.grade(flagged).precision
        self.exam = Exam(len(scores), base_rate, precision, _p_value(panel.high, flagged), *_calibrate(scores, panel))

    def scores(self, features: Array) -> Array:
        assert self._classifier is not None
        return self._classifier.scores(self._standard(features))

    def probabilities(self, features: Array) -> Array:
        """Of high perceptibility, or NaN until an exam has calibrated the scores."""
        if self.exam is None:
            return np.full(len(features), np.nan)
        probabilities: Array = special.expit(self.exam.slope * self.scores(features) + self.exam.offset)
        return probabilities

    def _tamed(self, features: Array) -> Array:
        tamed = features[:, : len(self.feature_names)].copy()
        tamed[:, self._is_count] **= 0.5
        return tamed

    def _standard(self, features: Array) -> Array:
        standard: Array = (self._tamed(features) - self._mean) / self._deviation
        return standard


def _p_value(high: Array, flagged: Array) -> float:
    """Fisher's exact test: the chance of flagging at least as many high users blindly."""
    from scipy import stats  # slow to import, and river has loaded it by now

    return float(stats.hypergeom.sf((high & flagged).sum() - 1, len(high), high.sum(), flagged.sum()))


def _calibrate(scores: Array, panel: Panel) -> tuple[float, float]:
    """Platt's method: a logistic curve, fitted to labels softened by how few there are."""
    from scipy import optimize

    high = panel.weights[panel.high].sum()
    low = panel.weights.sum() - high
    targets = np.where(panel.high, (high + 1) / (high + 2), 1 / (low + 2))
    design, weights = np.stack([scores, np.ones(len(scores))]), panel.weights / (high + low)

    def loss(line: Array) -> tuple[float, Array]:
        odds = line @ design
        return weights @ (np.logaddexp(0, odds) - targets * odds), design @ (weights * (special.expit(odds) - targets))

    slope, offset = optimize.minimize(loss, [0, np.log(high / low)], jac=True, method="BFGS", tol=1e-7).x
    return float(slope), float(offset)
