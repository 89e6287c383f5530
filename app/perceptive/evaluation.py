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
from ..state.links.events import Awards, Numbered
from ..state.links.netting import ordered
from ..state.links.store import LinkStore
from . import comparisons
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

    looks = _looks(board, events, settings.max_rating, later_degree, seed)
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
    return {
        "perceptive": rows + [row for trial in over_time for row in trial.rows("over_time")],
        "importance": list(split[settings.perceptive_share].importance(look, settings.perceptive_model)),
        "user_groups": [row for share in shares for row in comparisons.user_groups(look, share)],
        "zipf": comparisons.zipf(board, seed) if board.perceptibility.hits.total else None,
        "winner_shares": [row for share in shares for row in comparisons.winner_shares(board, share)],
        "later_degree": later_degree.result(),
        "summary": views.summary(board) | {"theta": settings.theta, "q": settings.perceptive_share},
    }


def _looks(
    board: Scoreboard, events: Numbered, max_rating: float, later_degree: comparisons.LaterDegree, seed: int
) -> Iterator[Look]:
    """Feed the board in time order, with a look after each tenth of the events."""
    scale, store = Scale(max_rating, live=False), LinkStore(max_rating=max_rating)
    order = np.argsort(events.time_ns, kind="stable")
    looks_ns = events.time_ns[order[(np.arange(1, _LOOKS + 1) * len(order) - 1) // _LOOKS]].tolist()
    stops_ns = sorted({*looks_ns, *later_degree.times_ns})
    ends = np.searchsorted(events.time_ns, stops_ns, side="right", sorter=order)
    for now_ns, stretch in zip(stops_ns, np.split(order, ends[:-1]), strict=True):
        for rows in np.array_split(stretch, len(stretch) // _BATCH_EVENTS + 1):
            batch = events.take(rows)
            scale.check(batch.ratings()[~batch.removals()])
            changes = ordered(store.add(batch).ratings, board.users, board.items)
            board.fold(changes, None, now_ns, board.users, board.items)
        if now_ns in later_degree.times_ns:
            later_degree.note(now_ns)
        if now_ns in looks_ns:
            board.behaviour.sweep(FINAL_ROUNDS)
            features, hits = board.behaviour.features.copy(), board.perceptibility.hits.counts.copy()
            yield Look(Split.of(board.ratings, seed), features, hits, board.perceptibility.judged())
    scale.check_whole_log()
