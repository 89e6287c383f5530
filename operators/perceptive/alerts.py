"""When a `perceptive` alert fires and resolves."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from ...state.native.arrays import Array, grown
from ..branches.protocol import Finding
from ..engine.ticks import Alert
from . import views
from .scoreboard import Scoreboard

_NONE, _PREDICTED, _MEASURED = range(3)
_BASES = ("", "predicted", "measured")


class PerceptiveAlerts:
    """A user has at most one alert open. A predicted one resolves to make way for a measured one.

    Each resolves well below where it fired, so that a user near the line does not flap.
    """

    def __init__(self, board: Scoreboard, confidence: float) -> None:
        self._board, self._confidence = board, confidence
        self._open = np.zeros(0, np.int8)  # by user
        self._inherited: dict[str, str] = {}  # the bases of an earlier run's open alerts, until users have numbers

    def restore(self, sent: list[Alert]) -> None:
        latest = {alert["user"]: alert for alert in sent if alert["kind"] == "perceptive"}
        self._inherited = {user: alert["basis"] for user, alert in latest.items() if alert["status"] == "firing"}

    def predicted(self) -> Array:
        return np.flatnonzero(self._open == _PREDICTED)

    def counts(self) -> dict[str, int]:
        return {_BASES[basis]: int(np.count_nonzero(self._open == basis)) for basis in (_MEASURED, _PREDICTED)}

    def basis(self, user: int) -> str | None:
        return _BASES[self._open[user]] or None if user < len(self._open) else None

    def decide(self, users: Array, now_ns: int) -> list[Finding]:
        """What has changed for these users, in the order of their ids."""
        board = self._board
        self._open = grown(self._open, len(board.probabilities))
        findings = list(self._adopt_inherited(now_ns))
        was, hits, probabilities = (
            self._open[users],
            board.perceptibility.hits.counts[users],
            board.probabilities[users],
        )
        measured = hits > np.where(was == _MEASURED, board.review.threshold, board.review.alert_threshold)
        predicted = np.where(
            was == _PREDICTED,
            ~(probabilities < self._confidence / 2),  # no probability is no reason to resolve
            (probabilities >= self._confidence) & board.learner.is_trusted,
        )
        now = np.where(measured, _MEASURED, predicted * _PREDICTED)
        self._open[users] = now
        for row in np.flatnonzero(now != was):
            findings += self._announce(users[row], was[row], now[row], now_ns)
        return sorted(findings, key=lambda finding: finding.subject["user"])

    def _adopt_inherited(self, now_ns: int) -> Iterator[Finding]:
        while self._inherited:
            text, basis = self._inherited.popitem()
            numbers = self._board.raters([text])
            self._open[numbers] = _BASES.index(basis)
            if not len(numbers):
                yield _finding("resolved", text, now_ns, {"basis": basis})

    def _announce(self, user: int, was: int, now: int, now_ns: int) -> Iterator[Finding]:
        board, text = self._board, self._board.users.text(user)
        figures = views.user_view(board, user, board.behaviour.features[user], board.probabilities[user])
        figures["rewarded_items"] = board.perceptibility.rewarded_count
        if was != _NONE:
            bar = board.as_share(board.review.threshold) if was == _MEASURED else self._confidence / 2
            details = {"basis": _BASES[was], "threshold": bar, "replaced_by": _BASES[now] or None, **figures}
            yield _finding("resolved", text, now_ns, details)
        if now != _NONE:
            bar = board.as_share(board.review.alert_threshold) if now == _MEASURED else self._confidence
            details = {"basis": _BASES[now], "threshold": bar, **figures, "evidence": views.evidence(board, user)}
            yield _finding("firing", text, now_ns, details)


def _finding(status: Literal["firing", "resolved"], user: str, now_ns: int, details: dict[str, Any]) -> Finding:
    return Finding("perceptive", status, {"user": user}, now_ns, details)
