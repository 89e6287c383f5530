"""Grades the classifiers and two baselines on users that none of them has learned from."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

import numpy as np

from ..operators.perceptive.learner import Learner
from ..operators.perceptive.sampling import Grade, Split, StratifiedSample
from ..operators.perceptive.settings import FeatureSet, ModelName, PerceptiveSettings
from ..state.native.arrays import Array
from ..state.perceptive.behaviour import FEATURES
from ..state.perceptive.perceptibility import cutoff

MODELS, FEATURE_SETS = get_args(ModelName), get_args(FeatureSet)
ALL_YES, DEGREE_ONLY = "all_yes", "degree_only"

_DEGREE = FEATURES.index("degree")
_SHUFFLES, _RESAMPLES = 5, 1000


class Look(NamedTuple):
    """What was known at one moment. The arrays are by user."""

    split: Split
    features: Array
    hits: Array
    judged: Array

    def is_high(self, share: float) -> Array:
        return self.hits > cutoff(self.hits[np.concatenate(self.split)], share)


class Trial:
    """Every model on both sets of features, for one share `q` of high users."""

    def __init__(self, share: float, sample: int, seed: int) -> None:
        self.share, self._sample, self._seed = share, sample, seed
        self._learners = {
            (model, kind): Learner(model, kind, sample, seed) for model in MODELS for kind in FEATURE_SETS
        }
        self._least_degree: float | None = None
        self._grades: dict[tuple[str, str], Grade] = defaultdict(Grade)

    def train(self, look: Look, users: Array) -> None:
        high = look.is_high(self.share)[users]
        if high.any() and not high.all():
            for learner in self._learners.values():
                learner.train(users, high, look.features.__getitem__)
            sample = StratifiedSample.choose(users, high, self._sample)
            self._least_degree = sample.boundary(look.features[sample.users, _DEGREE])

    def test(self, asked: Look, answered: Look) -> None:
        """Predict from the features at one moment, and grade by the labels at the same or a later one."""
        if self._least_degree is None:
            return
        sample = self._panel(asked, answered)
        features = asked.features[sample.users]
        verdicts = {key: _flagged(learner, features) for key, learner in self._learners.items()}
        for kind in FEATURE_SETS:
            verdicts[ALL_YES, kind] = np.ones(len(features), np.bool_)
            verdicts[DEGREE_ONLY, kind] = features[:, _DEGREE] >= self._least_degree
        for key, flagged in verdicts.items():
            self._grades[key] = self._grades[key].plus(sample.grade(flagged))

    def rows(self, protocol: str) -> Iterator[dict[str, Any]]:
        """The tests so far, pooled. Nothing if no user tested was high."""
        for (model, kind), grade in self._grades.items():
            if grade.high:
                yield {
                    "protocol": protocol,
                    "model": model,
                    "default": model == PerceptiveSettings().perceptive_model,
                    "features": kind,
                    "q": self.share,
                    "precision": grade.precision,
                    "recall": grade.recall,
                    "f": grade.f,
                    "high_users": round(grade.high),
                }

    def importance(self, look: Look, model: str) -> Iterator[dict[str, Any]]:
        """How far F falls when one feature is shuffled among the users tested."""
        sample = self._panel(look, look)
        if self._least_degree is None or not sample.high.any():
            return
        features, generator = look.features[sample.users], np.random.default_rng(self._seed)
        for kind in FEATURE_SETS:
            learner = self._learners[model, kind]
            whole = sample.grade(_flagged(learner, features)).f
            for column, name in enumerate(learner.feature_names):
                shuffled, fall = features.copy(), 0.0
                for _ in range(_SHUFFLES):
                    generator.shuffle(shuffled[:, column])
                    fall += (whole - sample.grade(_flagged(learner, shuffled)).f) / _SHUFFLES
                yield {"model": model, "features": kind, "q": self.share, "feature": name, "importance": fall}

    def margin(self, look: Look, model: ModelName, kind: FeatureSet) -> dict[str, Any] | None:
        """A model's F and that of degree alone, with a 95% interval of the difference from resampling the users."""
        sample = self._panel(look, look)
        if self._least_degree is None or not sample.high.any():
            return None
        features, learner = look.features[sample.users], self._learners[model, kind]
        by_model, by_degree = _flagged(learner, features), features[:, _DEGREE] >= self._least_degree
        generator = np.random.default_rng(self._seed)
        resamples = (
            sample._replace(weights=sample.weights * generator.poisson(size=len(features))) for _ in range(_RESAMPLES)
        )
        low, high = np.quantile(
            [each.grade(by_model).f - each.grade(by_degree).f for each in resamples], [0.025, 0.975]
        )
        grade = sample.grade(by_model)
        return {
            "high_users": round(grade.high),
            "f": grade.f,
            "degree_f": sample.grade(by_degree).f,
            "low": float(low),
            "high": float(high),
        }

    def _panel(self, asked: Look, answered: Look) -> StratifiedSample:
        users = asked.split.held_out
        users = users[answered.features[users, _DEGREE] > 0]  # the others' ratings have been withdrawn or have expired
        return StratifiedSample.choose(users, answered.is_high(self.share)[users], self._sample)


def _flagged(learner: Learner, features: Array) -> Array:
    return learner.scores(features) >= learner.boundary
