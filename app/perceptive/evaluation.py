"""The whole evaluation of perceptive users, on events that are already loaded."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..operators.perceptive import views
from ..operators.perceptive.sampling import Split
from ..operators.perceptive.scale import Scale
from ..operators.perceptive.scoreboard import FINAL_ROUNDS, Scoreboard
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.settings import ScoringSettings
from ..output.console import Progress, no_progress
from ..state.errors import FirstlightError
from ..state.ids.interner import Interner
from ..state.links.events import Awards, Changes, Numbered
from ..state.links.expiry import Expiry
from ..state.links.netting import ordered
from ..state.links.store import NO_ENTRIES, LinkStore
from . import comparisons, verdicts
from .trials import Look, Trial

SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)

_LOOKS = 10
_TASK = "Evaluating perceptive users"
_BATCH_EVENTS = 500_000


def evaluate(
    events: Numbered,
    users: Interner,
    items: Interner,
    awards: Awards,
    settings: PerceptiveSettings,
    scoring: ScoringSettings,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Plain JSON, as docs/perceptive.md lays out. Events may be in any order and may repeat.

    A part that the log is too short for is empty, or None.
    """
    if not len(events):
        raise FirstlightError("the log has no events")
    board = Scoreboard(settings, scoring)
    board.users, board.items = users, items
    board.perceptibility.schedule.add(awards, board.ratings, items)
    shares, sample, seed = sorted({*SHARES, settings.perceptive_share}), settings.perceptive_sample, scoring.seed
    split = {share: Trial(share, sample, seed) for share in shares}
    over_time = [Trial(share, sample // 4, seed) for share in shares]  # many short rounds for the split's long one
    later_degree = comparisons.LaterDegree(board, int(events.time_ns.min()), int(events.time_ns.max()))

    looks = _looks(board, events, settings.max_rating, later_degree, scoring)
    look = next(looks)
    for done, next_look in enumerate(looks, start=1):
        for trial in over_time:
            trial.train(look, look.split.among(look.judged).learned_from)
            trial.test(look, next_look)
        look = next_look
        progress(_TASK, done, _LOOKS + len(shares))
    for done, trial in enumerate(split.values(), start=_LOOKS + 1):
        trial.train(look, look.split.learned_from)
        trial.test(look, look)
        progress(_TASK, done, _LOOKS + len(shares))

    board.renew_review()
    rows = [row for trial in split.values() for row in trial.rows("split")]
    summary = views.summary(board) | {
        "skilled_users": board.skill.proven_users(),
        "theta": settings.theta,
        "q": settings.perceptive_share,
        "features": settings.perceptive_features,
    }
    margin = split[settings.perceptive_share].margin(look, settings.perceptive_model, settings.perceptive_features)
    return {
        "verdicts": {"perceptive": verdicts.on_users(summary), "perceptive_model": verdicts.on_model(summary, margin)},
        "margin": margin,
        "least_high_users": verdicts.LEAST_HIGH_USERS,
        "perceptive": rows + [row for trial in over_time for row in trial.rows("over_time")],
        "importance": list(split[settings.perceptive_share].importance(look, settings.perceptive_model)),
        "user_groups": [row for share in shares for row in comparisons.user_groups(look, share)],
        "zipf": comparisons.zipf(board, seed) if board.perceptibility.hits.total else None,
        "winner_shares": [row for share in shares for row in comparisons.winner_shares(board, share)],
        "later_degree": later_degree.result(),
        "summary": summary,
    }


def _looks(
    board: Scoreboard,
    events: Numbered,
    max_rating: float,
    later_degree: comparisons.LaterDegree,
    scoring: ScoringSettings,
) -> Iterator[Look]:
    """Feed the board in time order, with a look after each tenth of the events."""
    scale, store = Scale(max_rating, live=False), LinkStore(max_rating=max_rating)
    expiry = None if scoring.retain_ns is None else Expiry(scoring.retain_ns)
    order = np.argsort(events.time_ns, kind="stable")
    looks_ns = events.time_ns[order[(np.arange(1, _LOOKS + 1) * len(order) - 1) // _LOOKS]].tolist()
    stops_ns = sorted({*looks_ns, *later_degree.times_ns})
    ends = np.searchsorted(events.time_ns, stops_ns, side="right", sorter=order)
    for now_ns, stretch in zip(stops_ns, np.split(order, ends[:-1]), strict=True):
        parts = np.array_split(stretch, len(stretch) // _BATCH_EVENTS + 1)
        for rows in parts:
            batch, clock_ns = events.take(rows), now_ns if rows is parts[-1] else int(events.time_ns[rows[-1]])
            scale.check(batch.ratings()[~batch.removals()])
            changes = _expire_and_add(board, store, expiry, batch, clock_ns) if expiry else store.add(batch).ratings
            board.fold(ordered(changes, board.users, board.items), None, now_ns, board.users, board.items)
        if now_ns in later_degree.times_ns:
            later_degree.note(now_ns)
        if now_ns in looks_ns:
            board.behaviour.sweep(FINAL_ROUNDS)
            features, hits = board.behaviour.features.copy(), board.perceptibility.hits.counts.copy()
            yield Look(Split.of(board.ratings, scoring.seed), features, hits, board.perceptibility.judged())
    scale.check_whole_log()


def _expire_and_add(board: Scoreboard, store: LinkStore, expiry: Expiry, batch: Numbered, now_ns: int) -> Changes:
    sizes = len(board.users), len(board.items)
    expiry.make_room(len(board.items))
    lapse = expiry.advance(batch, now_ns)
    store.list_entries(NO_ENTRIES, *sizes)
    gone, added = store.delete(NO_ENTRIES, lapse.ended), store.add(lapse.events)
    store.list_entries(added.new_entries, *sizes)
    return Changes.join([gone.ratings, added.ratings])
