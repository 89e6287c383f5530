"""Everything known about perceptive users, and when each part of it is brought up to date."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.links.events import Awards, Changes
from ...state.native.arrays import Array, grown
from ...state.perceptive.behaviour import Behaviour
from ...state.perceptive.histories import Runs
from ...state.perceptive.perceptibility import Perceptibility
from ...state.perceptive.ratings import Change, Ratings
from ..settings import ScoringSettings
from .learner import Learner
from .review import Review
from .sampling import Split
from .settings import PerceptiveSettings
from .skill import Skill

FINAL_ROUNDS = 20
"""The most rounds of reputation. Real ratings settle in fewer; pure noise hardly settles at all."""

_USERS_AT_ONCE = 4096  # so that their features stay in the cache
_ROUNDS = 2  # on the way, each sweep carries on from the last
_REVIEW_GROWTH, _AWARD_TRAINING_GROWTH, _TRAINING_GROWTH, _SWEEP_GROWTH = 0.01, 0.05, 0.25, 0.5


class Scoreboard:
    """Perceptibility is exact after every batch. The rest waits for the data to change, never for a clock.

    A review renews the thresholds, a training round fits the classifier, and a sweep rescores everybody.
    """

    def __init__(self, settings: PerceptiveSettings, scoring: ScoringSettings, is_watched: bool = True) -> None:
        """Unless it `is_watched`, nobody looks at its lists before a last tick."""
        self._settings, self._scoring, self._is_watched = settings, scoring, is_watched
        self.users, self.items = Interner(), Interner()
        self.ratings = Ratings(settings.theta, settings.max_rating)
        self.perceptibility = Perceptibility(self.ratings)
        self.behaviour = Behaviour(self.ratings, settings.rescore_growth)
        self.learner = Learner(
            settings.perceptive_model, settings.perceptive_features, settings.perceptive_sample, scoring.seed
        )
        self.skill = Skill(self.ratings, self.perceptibility, self.behaviour, scoring.alert_level)
        self.review = Review()
        self.probabilities = np.zeros(0)
        """By user, as last scored, with NaN for never."""
        self.may_predict = False
        """Whether the model is trusted and somebody has shown skill. Some users are in the top q of any log."""
        self.is_current = False
        """False from a batch that was only folded in until the next sweep."""
        self._swept_ratings = self._rewarded_count = 0
        # `Ratings.withdrawn` at the last of each. Where ratings expire as fast as they come, only this shows a change.
        self._withdrawn_at_sweep = self._withdrawn_at_review = self._withdrawn_at_training = 0

    def fold(self, changes: Changes, awards: Awards | None, now_ns: int, users: Interner, items: Interner) -> Change:
        self.users, self.items = users, items
        change = self.ratings.apply(changes, users, items)
        self.perceptibility.follow(change, awards, now_ns, items)
        self.behaviour.note(change)
        self.probabilities = grown(self.probabilities, len(self.ratings.by_user.length), np.nan)
        self.probabilities[change.emptied_users] = np.nan
        self.review = self.review.without(change.emptied_users, change.emptied_items)
        return change

    def refresh(self, change: Change, final: bool, may_learn: bool, watched: Callable[[], Array]) -> Array:
        """Do what is due after `fold`, and return the users who were scored or whose verdict may have changed.

        `watched` gives users to score again after each training round, whether or not they have rated since.
        """
        ratings, hits = self.ratings, self.perceptibility.hits
        turnover = max(ratings.count - self._swept_ratings, ratings.withdrawn - self._withdrawn_at_sweep)
        sweeping = final or not self.is_current or turnover > self._swept_ratings * _SWEEP_GROWTH
        if sweeping:
            rounds = _ROUNDS if self.is_current and not final else FINAL_ROUNDS
            scored = self.behaviour.sweep(rounds)
            self.is_current, self._swept_ratings, self._withdrawn_at_sweep = True, ratings.count, ratings.withdrawn
        else:
            scored = self.behaviour.follow(change)

        awarded = self.perceptibility.rewarded_count != self._rewarded_count
        self._rewarded_count = self.perceptibility.rewarded_count
        training_growth = _AWARD_TRAINING_GROWTH if awarded or final else _TRAINING_GROWTH
        training = may_learn and self._has_changed(
            self.learner.trained_at, self._withdrawn_at_training, training_growth
        )
        outdated = self._has_changed(self.review.size, self._withdrawn_at_review, _REVIEW_GROWTH)
        reviewing = sweeping or awarded or training or outdated or hits.peak > self.review.alert_threshold
        if reviewing:
            self.renew_review(with_lists=final or self._is_watched)
        if training:
            was_trusted = self.learner.is_trusted
            self._train()
            newly_trusted = self.learner.is_trusted and not was_trusted
            scored = self.ratings.users() if newly_trusted else np.concatenate([scored, watched()])
        if training or sweeping:
            self.may_predict = self.learner.is_trusted and self.skill.proven_users(self.review.cutoff) > 0
        for start in range(0, len(scored), _USERS_AT_ONCE):
            users = scored[start : start + _USERS_AT_ONCE]
            self.probabilities[users] = self.learner.probabilities(self.behaviour.features.take(users, axis=0))
        return self.ratings.users() if reviewing else scored

    def renew_review(self, with_lists: bool = True) -> None:
        share, level = self._settings.perceptive_share, self._scoring.alert_level
        review = Review.of(self.ratings, self.perceptibility, share, level)
        self.review = review.with_lists(self.ratings, self.perceptibility) if with_lists else review
        self.skill.renew()
        self.perceptibility.hits.peak, self._withdrawn_at_review = 0, self.ratings.withdrawn

    def raters(self, users: Iterable[str]) -> Array:
        """The numbers of those of these users who have a rating. Safe on any thread."""
        return _rated(self.users, users, len(self.probabilities), self.ratings.by_user)

    def rated_items(self, items: Iterable[str]) -> Array:
        return _rated(self.items, items, len(self.perceptibility.awarded_ns), self.ratings.by_item)

    def as_share(self, hits: Any) -> Any:
        """From counts of hits to perceptibility, which is zero while nothing has been rewarded."""
        return hits / max(self.perceptibility.rewarded_count, 1)

    def _has_changed(self, size: tuple[int, int], withdrawn: int, share: float) -> bool:
        """Whether ratings or hits have changed by this share, since there were that many of them."""
        ratings, hits = size
        turnover = max(abs(self.ratings.count - ratings), self.ratings.withdrawn - withdrawn)
        return turnover > share * ratings or abs(self.perceptibility.hits.total - hits) > share * hits

    def _train(self) -> None:
        self.learner.trained_at, self._withdrawn_at_training = self.review.size, self.ratings.withdrawn
        high = self.perceptibility.hits.counts > self.review.cutoff
        judged, size = np.flatnonzero(self.perceptibility.judged()), self._settings.perceptive_sample
        learned_from, held_out = Split.for_samples(self.ratings, judged, high, size, self._scoring.seed)
        # A classifier that has proved itself needs only topping up.
        if self.learner.train(learned_from, high[learned_from], self.behaviour.describe, brief=self.learner.is_trusted):
            self.learner.validate(held_out, high[held_out], self.behaviour.describe)


def _rated(names: Interner, ids: Iterable[str], room: int, runs: Runs) -> Array:
    """`room` is the length of the array that `fold` grows last, so the numbers fit all the others."""
    numbers = names.find(Texts.of(ids)).astype(np.int64)
    numbers = numbers[numbers < room]
    rated: Array = numbers[runs.length[numbers] > 0]
    return rated
