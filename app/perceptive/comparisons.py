"""The paper's comparisons: high-perceptibility users with the rest, the ranking with chance, and groups of items."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..operators.perceptive.scoreboard import Scoreboard
from ..operators.units import rfc3339
from ..state.links.events import DAY_NS
from ..state.native.arrays import Array
from ..state.perceptive import chance
from ..state.perceptive.behaviour import FEATURES
from ..state.perceptive.perceptibility import cutoff
from .trials import Look

_DRAWS, _RANKS = 200, 100
_MOST_DRAWN = 20_000_000  # users times draws


def user_groups(look: Look, share: float) -> Iterator[dict[str, Any]]:
    """The mean of each feature among the top `share` of users and the rest, leaving out missing values."""
    users = np.concatenate(look.split)
    high = look.is_high(share)[users]
    for name, values in zip(FEATURES, look.features[users].T, strict=True):
        known = ~np.isnan(values)
        if (known & high).any() and (known & ~high).any():
            yield {"q": share, "feature": name, **_contrast(values[known], high[known])}


def zipf(board: Scoreboard, seed: int) -> dict[str, Any]:
    """Perceptibility by rank, beside the bootstrap's mean and its central 95%."""
    users = board.ratings.users()
    ranks = np.unique(np.geomspace(1, len(users), _RANKS).round().astype(np.int64))
    draws = min(_DRAWS, max(_MOST_DRAWN // len(users), 20))
    hits = board.perceptibility.hits
    hashes = chance.ranked_draws(board.ratings.by_user.length[users], hits.total, ranks, draws, seed)
    low, high = np.quantile(hashes, [0.025, 0.975], axis=0)
    curves = {"observed": np.sort(hits.counts[users])[-ranks], "mean": hashes.mean(axis=0), "low": low, "high": high}
    return {"rank": ranks.tolist(), "draws": draws} | {name: board.as_share(y).tolist() for name, y in curves.items()}


def winner_shares(board: Scoreboard, share: float) -> Iterator[dict[str, Any]]:
    """The share of rewarded items among the top `share` by item score, and among the other items with a score."""
    items, high = _scored_items(board, share)
    if high.any():
        yield {"q": share, **_contrast(board.perceptibility.is_rewarded(items), high)}


class LaterDegree:
    """Groups the items by score as the last tenth of the log's time begins, and follows each group's mean degree."""

    SHARE = 0.1

    def __init__(self, board: Scoreboard, first_ns: int, last_ns: int) -> None:
        self.times_ns = [last_ns - (last_ns - first_ns) * percent // 100 for percent in range(10, -1, -1)]
        self._board = board
        self._items, self._high = np.empty(0, np.int64), np.empty(0, np.bool_)
        self._curves: dict[str, list[float]] = {"days": [], "high": [], "rest": []}

    def note(self, now_ns: int) -> None:
        """Call when the board has reached each of `times_ns`."""
        if now_ns == self.times_ns[0]:
            self._items, self._high = _scored_items(self._board, self.SHARE)
        if self._high.any():
            point = _contrast(self._board.ratings.by_item.length[self._items], self._high)
            point["days"] = (now_ns - self.times_ns[0]) / DAY_NS
            for name, curve in self._curves.items():
                curve.append(point[name])

    def result(self) -> dict[str, Any] | None:
        return {"q": self.SHARE, "from": rfc3339(self.times_ns[0]), **self._curves} if self._high.any() else None


def _scored_items(board: Scoreboard, share: float) -> tuple[Array, Array]:
    items = board.ratings.items()
    scores = board.perceptibility.item_scores(items)
    items, scores = items[~np.isnan(scores)], scores[~np.isnan(scores)]
    return items, scores > cutoff(scores, share)


def _contrast(values: Array, high: Array) -> dict[str, Any]:
    ours, others = float(values[high].mean()), float(values[~high].mean())
    return {"high": ours, "rest": others, "excess": ours / others - 1 if others > 0 else None}
