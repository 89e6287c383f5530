"""The whole evaluation of perceptive users, on events that are already loaded."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..console import Progress, no_progress
from ..operators.perceptive import accounts
from ..operators.perceptive.sampling import Roll
from ..operators.perceptive.scale import Scale
from ..operators.perceptive.scoreboard import FINAL_ROUNDS, Scoreboard
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.settings import ScoringSettings
from ..operators.units import rfc3339
from ..state.arrays import Array
from ..state.errors import FirstlightError
from ..state.events import DAY_NS, Awards, Numbered
from ..state.names import Names
from . import comparisons
from .trials import Look, Trial

SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)

_LOOKS = 10
_LATER_STEPS = 10  # over the last tenth of the log's time
_BATCH_EVENTS = 500_000


def evaluate(
    events: Numbered,
    users: Names,
    items: Names,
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
    board, scale = Scoreboard(settings, scoring), Scale(settings.max_rating, live=False)
    board.perceptibility.calendar.add(awards, board.ratings, items)
    shares, sample, seed = sorted({*SHARES, settings.perceptive_share}), settings.perceptive_sample, scoring.seed
    # Many short lessons stand in for the split's one long one.
    over_time = [Trial(share, sample // 4, seed) for share in shares]

    order = np.argsort(events.time_ns, kind="stable")
    looks_ns = events.time_ns[order[(np.arange(1, _LOOKS + 1) * len(order) - 1) // _LOOKS]].tolist()
    first_ns, last_ns = int(events.time_ns[order[0]]), looks_ns[-1]
    later_ns = [last_ns - (last_ns - first_ns) * step // (10 * _LATER_STEPS) for step in range(_LATER_STEPS, -1, -1)]
    look = None
    for now_ns, batches in _stretches(events, order, sorted({*looks_ns, *later_ns})):
        for batch in batches:
            board.fold(scale.admit(batch), None, now_ns, users, items)
        if now_ns == later_ns[0]:
            later_degree = comparisons.LaterDegree(board)
        if now_ns in later_ns:
            later_degree.note((now_ns - later_ns[0]) / DAY_NS)
        if now_ns in looks_ns:
            earlier, look = look, _look(board, seed)
            for trial in over_time:
                if earlier:
                    trial.test(earlier, look)
                if now_ns != last_ns:
                    trial.train(look, look.roll.among(look.judged).learned_from)
            progress("Evaluating perceptive users", looks_ns.index(now_ns), _LOOKS + len(shares))
    assert look is not None
    scale.check_whole_log()
    board.renew_review()
    accounts.warn_of_idle_awards(board, log_has_ended=True)

    split = [Trial(share, sample, seed) for share in shares]
    for done, trial in enumerate(split, start=_LOOKS + 1):
        trial.train(look, look.roll.learned_from)
        trial.test(look, look)
        progress("Evaluating perceptive users", done, _LOOKS + len(shares))
    later = later_degree.result()
    return {
        "perceptive": [
            row for name, trials in (("split", split), ("over_time", over_time)) for t in trials for row in t.rows(name)
        ],
        "importance": list(split[shares.index(settings.perceptive_share)].importance(look, settings.perceptive_model)),
        "user_groups": [row for share in shares for row in comparisons.user_groups(look, share)],
        "zipf": comparisons.zipf(board, seed) if board.perceptibility.hits.total else None,
        "winner_shares": [row for share in shares for row in comparisons.winner_shares(board, share)],
        "later_degree": later and later | {"from": rfc3339(later_ns[0])},
        "summary": accounts.measures(board) | {"theta": settings.theta, "q": settings.perceptive_share},
    }


def _stretches(events: Numbered, order: Array, stops_ns: list[int]) -> Iterator[tuple[int, Iterator[Numbered]]]:
    """Each stop with the events since the one before, as at least one batch."""
    ends = np.searchsorted(events.time_ns, stops_ns, side="right", sorter=order)
    for stop_ns, rows in zip(stops_ns, np.split(order, ends[:-1]), strict=True):
        yield stop_ns, map(events.take, np.array_split(rows, len(rows) // _BATCH_EVENTS + 1))


def _look(board: Scoreboard, seed: int) -> Look:
    board.behaviour.sweep(FINAL_ROUNDS)
    hits, judged = board.perceptibility.hits.counts.copy(), board.perceptibility.judged()
    return Look(Roll.call(board.ratings, seed), board.behaviour.features.copy(), hits, judged)
