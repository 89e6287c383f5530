"""The scoreboard as users see it: plain JSON about a user, an item or the whole, and the output tables."""

import logging
import math
from typing import Any

import numpy as np
import polars as pl

from ...state.links.events import EARLIEST_NS, LATEST_NS
from ...state.native.arrays import Array
from ...state.perceptive.behaviour import FEATURES
from ...state.perceptive.histories import Rated
from ..units import rfc3339
from .scoreboard import Scoreboard

_MOST_ITEMS = 10
_NAMED_IN_SUMMARY, _NAMED_IN_WARNING = 100, 3

log = logging.getLogger("firstlight")


def measures(board: Scoreboard) -> dict[str, Any]:
    review, perceptibility = board.review, board.perceptibility
    awards, matched = perceptibility.schedule.counts
    return {
        "ratings": board.ratings.count,
        "raters": board.ratings.user_count,
        "rewarded_items": perceptibility.rewarded_count,
        "awards_pending": matched - perceptibility.rewarded_count,
        "awards_unmatched": awards - matched,
        "threshold": board.as_share(review.threshold),
        "alert_threshold": board.as_share(review.alert_threshold),
        "cutoff": board.as_share(review.cutoff),
        "perceptive_users": review.perceptive_users,
        "high_perceptibility_users": review.high_users,
    }


def model(board: Scoreboard) -> dict[str, Any]:
    learner = board.learner
    validation = learner.validation
    figures = {
        name: validation and getattr(validation, name) for name in ("tested_users", "base_rate", "precision", "p_value")
    }
    return {"lessons": learner.rounds, "trained": learner.rounds > 0, "trusted": learner.is_trusted, **figures}


def summary(board: Scoreboard, naming: bool = True) -> dict[str, Any]:
    """The measures, and with `naming` some of the awards that match no item. Not for other threads."""
    named = board.perceptibility.schedule.unmatched()[:_NAMED_IN_SUMMARY] if naming else []
    return measures(board) | {"unmatched_awards": named}


def warn_of_idle_awards(summary: dict[str, Any], log_has_ended: bool) -> None:
    if summary["awards_unmatched"]:
        named = ", ".join(map(repr, summary["unmatched_awards"][:_NAMED_IN_WARNING]))
        log.warning(
            "awards that match no rated item: %d%s", summary["awards_unmatched"], named and f", such as {named}"
        )
    if log_has_ended and summary["awards_pending"]:
        log.warning("awards dated after the last event, which do not count yet: %d", summary["awards_pending"])


def user_view(board: Scoreboard, user: int, features: Array, probability: float) -> dict[str, Any]:
    hits, review = int(board.perceptibility.hits.counts[user]), board.review
    return {
        "perceptibility": board.as_share(hits),
        "early_awards": hits,
        "before_award": int(board.perceptibility.before_award.counts[user]),
        "perceptive": hits > review.threshold,
        "high_perceptibility": hits > review.cutoff,
        "probability": _number(probability),
        "features": dict(zip(FEATURES, map(_number, features.tolist()), strict=True)),
    }


def evidence(board: Scoreboard, user: int) -> dict[str, Any]:
    """The user's latest early top ratings: of rewarded items, and of items that may yet be."""
    early = board.ratings.early_tops(user)
    rewarded = board.perceptibility.is_rewarded(early.item)

    def latest(ratings: Rated) -> list[dict[str, Any]]:
        items, times_ns = (column[::-1][:_MOST_ITEMS].tolist() for column in (ratings.item, ratings.time_ns))
        return [
            {"item": board.items.text(item), "timestamp": rfc3339(time_ns), "awarded": _award_date(board, item)}
            for item, time_ns in zip(items, times_ns, strict=True)
        ]

    return {"winners": latest(early.take(rewarded)), "picks": latest(early.take(~rewarded))}


def item_view(board: Scoreboard, item: int) -> dict[str, Any]:
    items = np.array([item])
    return {
        "ratings": int(board.ratings.by_item.length[item]),
        "score": _number(board.review.scores_of(items)[0]),
        "rewarded": bool(board.perceptibility.is_rewarded(items)[0]),
        "awarded": _award_date(board, item),
    }


def user_table(board: Scoreboard, users: Array) -> pl.DataFrame:
    hits, features = board.perceptibility.hits.counts[users], board.behaviour.features[users]
    columns = {
        "user": board.users.texts(users).to_series(),
        "perceptibility": board.as_share(hits),
        "early_awards": hits,
        "before_award": board.perceptibility.before_award.counts[users],
        "perceptive": hits > board.review.threshold,
        **{name: features[:, FEATURES.index(name)] for name in ("dfa", "reputation", "beta_reputation")},
        "perceptive_probability": board.probabilities[users],
    }
    return pl.DataFrame(columns, nan_to_null=True)


def likely_winners(board: Scoreboard, items: Array) -> pl.DataFrame:
    """Those of these items that have a score and no award, best first."""
    scores = board.review.scores_of(items)
    hopeful = (scores > 0) & ~board.perceptibility.is_rewarded(items)
    items = items[hopeful]
    columns = {
        "item": board.items.texts(items).to_series(),
        "score": scores[hopeful],
        "ratings": board.ratings.by_item.length[items],
    }
    return pl.DataFrame(columns).sort("score", "item", descending=[True, False])


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _award_date(board: Scoreboard, item: int) -> str | None:
    date_ns = int(board.perceptibility.awarded_ns[item])
    return rfc3339(date_ns) if EARLIEST_NS < date_ns < LATEST_NS else None
