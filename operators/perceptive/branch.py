"""Perceptive users as a side branch of the dataflow."""

import threading
from collections.abc import Sequence
from typing import Any

from ..alerts.tracker import AlertTracker
from ..branches.protocol import BranchTables, BranchTick
from ..engine.ticks import Alert, Mode
from ..settings import ScoringSettings
from . import saved, views
from .alerts import PerceptiveAlerts
from .scale import Scale
from .scoreboard import Scoreboard
from .settings import PerceptiveSettings

_REQUEST_WAIT_S = 0.003


class PerceptiveBranch:
    """Implements `WholeBranch`. With `live`, a stray rating is a warning and not an error."""

    name = "perceptive"

    def __init__(self, settings: PerceptiveSettings, scoring: ScoringSettings, live: bool = False) -> None:
        self._settings, self._seed, self._live = settings, scoring.seed, live
        self.max_rating = settings.max_rating
        self._scale = Scale(settings.max_rating, live)
        self._board = Scoreboard(settings, scoring, is_watched=live)
        self._alerts = PerceptiveAlerts(self._board, settings.perceptive_confidence, AlertTracker())
        self._changing = threading.Lock()
        self._reading = threading.Lock()  # held while a reader has numbers whose ids it has yet to look up
        self._awards_unreported = False
        self._alerts_held = True
        self._names_awards = True  # not after a restart, when an award with no rating may be to an erased item

    def restore(self, model: bytes | None, tracker: AlertTracker) -> None:
        self._alerts = PerceptiveAlerts(self._board, self._settings.perceptive_confidence, tracker)
        if model is not None:
            board = self._board
            saved.restore_learner(model, board.learner, self._settings, self._seed)
            if awards := saved.awards_in(model, self._settings.awards_topic):
                board.perceptibility.schedule.add(awards, board.ratings, board.items)

    def advance(self, tick: BranchTick) -> list[Alert]:
        board, announcing = self._board, tick.mode is Mode.SCORE
        self._scale.check(tick.given_ratings, stored=tick.mode is Mode.RESTORE)
        if tick.last:
            self._scale.check_whole_log()
        self._awards_unreported |= tick.awards is not None
        self._alerts_held |= not announcing
        self._names_awards &= not (tick.mode is Mode.RESTORE and len(tick.rating_changes.added))
        with self._changing:
            change = board.fold(tick.rating_changes, tick.awards, tick.now_ns, tick.users, tick.items)
            with self._reading:  # readers from before the fold must finish while retired numbers still have their ids
                pass
            if not (announcing or tick.last):
                board.is_current = False
                return []
            affected = board.refresh(change, tick.last, announcing, self._alerts.predicted)
        if tick.last or (self._live and self._awards_unreported and board.ratings.count):
            self._awards_unreported = False
            views.warn_of_idle_awards(views.summary(board, self._names_awards), log_has_ended=tick.last)
        if not announcing:
            return []
        held, self._alerts_held = self._alerts_held, False
        users = board.ratings.users() if held else affected
        return self._alerts.announce(users, held or len(change.removed.user) > 0, tick.now_ns, tick.number)

    def save(self) -> bytes:
        awards = self._board.perceptibility.schedule.awards()
        return saved.encode(self._board.learner, awards, self._settings, self._seed)

    def tables(self) -> BranchTables:
        board = self._board
        return BranchTables(
            user_columns=views.user_table(board, board.ratings.users()),
            summary={"perceptive": self._status() | views.summary(board, self._names_awards)},
            extra={"likely_winners": views.likely_winners(board, board.ratings.items())},
        )

    def describe(self, limit: int) -> dict[str, Any]:
        board = self._board
        with self._reading:
            users = views.user_table(board, board.review.leading_users)
            items = views.likely_winners(board, board.review.likely_winners)
        return self._status() | {
            "users": users.sort("early_awards", "user", descending=[True, False]).head(limit).to_dicts(),
            "items": items.head(limit).to_dicts(),
        }

    def describe_user(self, user: str) -> dict[str, Any] | None:
        """Scored afresh, unless the branch is busy: then as last scored, with `fresh` false and no evidence."""
        board = self._board
        numbers = board.raters([user])
        if not len(numbers):
            return None
        number = int(numbers[0])
        features, probability, evidence = board.behaviour.features[number], board.probabilities[number], None
        if self._changing.acquire(timeout=_REQUEST_WAIT_S):
            try:
                if board.is_current and board.ratings.by_user.length[number]:
                    rows = board.behaviour.describe(numbers)
                    features, probability = rows[0], board.learner.probabilities(rows)[0]
                    evidence = views.evidence(board, number)
            finally:
                self._changing.release()
        figures = views.user_view(board, number, features, probability)
        return figures | {"alert": self._alerts.basis(user), "fresh": evidence is not None, "evidence": evidence}

    def describe_users(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The columns of users.jsonl, as last scored, for those of these users who have a rating."""
        with self._reading:
            table = views.user_table(self._board, self._board.raters(users))
        return {row.pop("user"): row for row in table.to_dicts()}

    def describe_item(self, item: str) -> dict[str, Any] | None:
        numbers = self._board.rated_items([item])
        return views.item_view(self._board, int(numbers[0])) if len(numbers) else None

    def _status(self) -> dict[str, Any]:
        return views.measures(self._board) | {
            "unrated_events": self._scale.unrated,
            "ratings_above_max": self._scale.too_high,
            "alerting": self._alerts.counts(),
            "model": views.model(self._board),
        }
