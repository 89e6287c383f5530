"""When a `perceptive` alert fires and resolves."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ..alerts.tracker import AlertTracker
from ..branches.protocol import Finding
from ..engine.ticks import Alert
from . import views
from .scoreboard import Scoreboard
from .skill import Basis

_NONE, _PREDICTED, _MEASURED = range(3)
_BASES = ("", "predicted", "measured")


class PerceptiveAlerts:
    """A user has at most one alert open. A predicted one resolves to make way for a measured one.

    Both need evidence of skill. Each resolves well below where it fired, so that a user near the line does not flap.
    """

    def __init__(self, board: Scoreboard, confidence: float, tracker: AlertTracker) -> None:
        self._board, self._confidence, self._tracker = board, confidence, tracker

    def predicted(self) -> Array:
        return self._board.raters(user for user, alert in self._open().items() if alert["basis"] == "predicted")

    def counts(self) -> dict[str, int]:
        bases = Counter(alert["basis"] for alert in self._open().values())
        return {basis: bases[basis] for basis in ("measured", "predicted")}

    def basis(self, user: str) -> str | None:
        return self._open().get(user, {}).get("basis")

    def announce(self, users: Array, recheck_open: bool, now_ns: int, tick: int) -> list[Alert]:
        """What has changed for these users, in the order of their ids.

        With `recheck_open`, also for all who are alerting, some of whom may have no rating left.
        """
        board, alerts, findings = self._board, self._open(), []
        if recheck_open:
            raters = board.raters(alerts)
            unrated = alerts.keys() - set(board.users.texts(raters).to_list())
            findings = [_finding("resolved", user, now_ns, {"basis": alerts[user]["basis"]}) for user in unrated]
            users = np.union1d(users, raters)
        may_fire = board.perceptibility.hits.counts[users] > board.review.alert_threshold
        if board.may_predict:
            may_fire |= board.probabilities[users] >= self._confidence
        was = self._bases(users, alerts) if alerts else np.zeros(len(users), np.int8)
        if len(rows := np.flatnonzero(may_fire | (was != _NONE))):
            findings += self._decide(users[rows], was[rows], now_ns)
        findings.sort(key=lambda finding: finding.subject["user"])
        return [alert for finding in findings if (alert := self._tracker.announce(finding, tick))]

    def _open(self) -> Mapping[str, Alert]:
        return self._tracker.open("perceptive")

    def _bases(self, users: Array, alerts: Mapping[str, Alert]) -> Array:
        """Of each user's open alert. Ids are looked up from whichever side has fewer."""
        names = self._board.users
        if len(users) < len(alerts):
            bases = (alerts.get(user, {}).get("basis", "") for user in names.texts(users).to_list())
            return np.array([_BASES.index(basis) for basis in bases], np.int64)
        alerting = names.find(Texts.of(alerts))
        measured = np.array([alert["basis"] == "measured" for alert in alerts.values()], np.bool_)
        return np.where(np.isin(users, alerting[measured]), _MEASURED, np.isin(users, alerting) * _PREDICTED)

    def _decide(self, users: Array, was: Array, now_ns: int) -> Iterator[Finding]:
        measured, predicted = self._measured(users, was == _MEASURED), self._predicted(users, was == _PREDICTED)
        now = np.where(measured, _MEASURED, predicted * _PREDICTED)
        for row in np.flatnonzero(now != was):
            yield from self._findings(users[row], was[row], now[row], now_ns)

    def _measured(self, users: Array, is_open: Array) -> Array:
        board, skill = self._board, self._board.skill
        bars = np.where(is_open, board.review.threshold, board.review.alert_threshold)
        p_values = skill.p_values(users, board.perceptibility.hits.counts[users] > bars, "measured")
        return np.where(is_open, skill.still_stands(p_values), skill.is_proven(p_values))

    def _predicted(self, users: Array, is_open: Array) -> Array:
        board, skill = self._board, self._board.skill
        probabilities = board.probabilities[users]
        confident = np.where(
            is_open,
            ~(probabilities < self._confidence / 2),  # no probability is no reason to resolve
            (probabilities >= self._confidence) & board.may_predict,
        )
        p_values = skill.p_values(users, confident, "predicted")
        return np.where(is_open, skill.still_stands(p_values), skill.is_likely(p_values))

    def _findings(self, user: int, was: int, now: int, now_ns: int) -> Iterator[Finding]:
        board, text = self._board, self._board.users.text(user)
        figures = views.user_view(board, user, board.behaviour.features[user], board.probabilities[user])
        figures["rewarded_items"] = board.perceptibility.rewarded_count
        if was != _NONE:
            bar = board.as_share(board.review.threshold) if was == _MEASURED else self._confidence / 2
            details = {"basis": _BASES[was], "threshold": bar, "replaced_by": _BASES[now] or None, **figures}
            yield _finding("resolved", text, now_ns, details)
        if now != _NONE:
            bar = board.as_share(board.review.alert_threshold) if now == _MEASURED else self._confidence
            basis: Basis = "measured" if now == _MEASURED else "predicted"
            grounds = {"skill": board.skill.view(user, basis), "evidence": views.evidence(board, user)}
            details = {"basis": basis, "threshold": bar, **figures, **grounds}
            yield _finding("firing", text, now_ns, details)


def _finding(status: Literal["firing", "resolved"], user: str, now_ns: int, details: dict[str, Any]) -> Finding:
    return Finding("perceptive", status, {"user": user}, now_ns, details)
