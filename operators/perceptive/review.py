"""The figures that need a look at everybody, and so are worked out only now and then."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ...state.native.arrays import Array
from ...state.perceptive import chance
from ...state.perceptive.perceptibility import Perceptibility, cutoff
from ...state.perceptive.ratings import Ratings

MOST_LEADERS = 1000


@dataclass(frozen=True, slots=True)
class Review:
    """Never changed once made, so any thread may read it. Thresholds and the cutoff are counts of hits."""

    size: tuple[int, int] = (0, 0)
    """How many ratings and hits there were."""
    threshold: float = 0.0
    alert_threshold: float = 0.0
    cutoff: float = 0
    perceptive_users: int = 0
    high_users: int = 0
    item_scores: Array = field(default_factory=lambda: np.zeros(0))
    """By item, with NaN for none."""
    leading_users: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    likely_winners: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """These two are in no set order."""

    def scores_of(self, items: Array) -> Array:
        """NaN also for an item that is newer than the review."""
        known, scores = items < len(self.item_scores), np.full(len(items), np.nan)
        scores[known] = self.item_scores[items[known]]
        return scores

    def without(self, users: Array, items: Array) -> Review:
        """For when these have no rating left."""
        if not len(users) and not len(items):
            return self
        scores = self.item_scores.copy()
        scores[items[items < len(scores)]] = np.nan
        leading_users, likely_winners = (
            np.setdiff1d(self.leading_users, users),
            np.setdiff1d(self.likely_winners, items),
        )
        return replace(self, item_scores=scores, leading_users=leading_users, likely_winners=likely_winners)

    @classmethod
    def of(cls, ratings: Ratings, perceptibility: Perceptibility, share: float, level: float) -> Review:
        users = ratings.users()
        hits = perceptibility.hits.counts[users]
        mean, quantile = chance.thresholds(ratings.by_user.length[users], perceptibility.hits.total, level)
        high_above = cutoff(hits, share)
        return cls(
            size=(ratings.count, perceptibility.hits.total),
            threshold=mean,
            alert_threshold=max(mean, float(quantile)),
            cutoff=high_above,
            perceptive_users=int(np.count_nonzero(hits > mean)),
            high_users=int(np.count_nonzero(hits > high_above)),
        )

    def with_lists(self, ratings: Ratings, perceptibility: Perceptibility) -> Review:
        """With the scores of items and the leaders, which are only there to be shown."""
        users, items, scores = ratings.users(), ratings.items(), np.full(len(ratings.by_item.length), np.nan)
        scores[items] = perceptibility.item_scores(items)
        hopefuls = items[~perceptibility.is_rewarded(items)]
        leading_users = _leaders(users, perceptibility.hits.counts[users])
        likely_winners = _leaders(hopefuls, scores[hopefuls])
        return replace(self, item_scores=scores, leading_users=leading_users, likely_winners=likely_winners)


def _leaders(owners: Array, values: Array) -> Array:
    """Those with the highest values above zero, and all who tie with the last of them."""
    owners, values = owners[values > 0], values[values > 0]
    if len(values) > MOST_LEADERS:
        owners = owners[values >= np.partition(values, -MOST_LEADERS)[-MOST_LEADERS]]
    return owners
