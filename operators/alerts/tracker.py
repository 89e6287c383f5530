"""The life cycle of alerts: episodes, ids, and the limit on picks."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson

from ...state.links.events import DAY_NS
from ..branches.protocol import Finding
from ..engine.ticks import Alert
from ..units import from_rfc3339, rfc3339

_Key = tuple[str, str | None, str | None]  # kind, user, item


def subject_of(alert: Alert) -> _Key:
    return alert["kind"], alert.get("user"), alert.get("item")


class _Episode(NamedTuple):
    number: int = 0
    is_open: bool = False
    since_ns: int = 0


class AlertTracker:
    """Made from the alerts already sent, so a restart neither repeats one nor reuses its id."""

    def __init__(self, sent: Iterable[Alert] = ()) -> None:
        self._episodes: dict[_Key, _Episode] = {}
        self._picks: Counter[tuple[str | None, int]] = Counter()  # by user and day
        self._open: dict[str, dict[str, Alert]] = {"discoverer": {}, "perceptive": {}, "rising_item": {}}
        for alert in sent:
            episode = _Episode(alert["episode"], alert["status"] == "firing", from_rfc3339(alert["timestamp"]))
            self._record(alert, episode)

    def alerting_users(self) -> set[str]:
        return {
            user
            for (kind, user, _), each in self._episodes.items()
            if kind == "discoverer" and each.is_open and user is not None
        }

    def open(self, kind: str) -> Mapping[str, Alert]:
        """The alerts that are firing and may yet resolve, by user or item. Each kind belongs to one thread."""
        return self._open[kind]

    def may_pick(self, user: str, time_ns: int, picks_per_day: int) -> bool:
        """Whether the user was alerting by this time, still is, and has picks left that day."""
        episode = self._episodes.get(("discoverer", user, None), _Episode())
        return episode.is_open and time_ns >= episode.since_ns and self._picks[user, time_ns // DAY_NS] < picks_per_day

    def announce(self, finding: Finding, tick: int) -> Alert | None:
        """The alert for a finding, or None if it would say nothing new."""
        key = finding.kind, finding.subject.get("user"), finding.subject.get("item")
        before, firing = self._episodes.get(key, _Episode()), finding.status == "firing"
        if firing == before.is_open:
            return None
        episode = _Episode(before.number + firing, firing, int(finding.time_ns))
        identity = orjson.dumps([*key, episode.number, finding.status])
        alert = {
            "id": hashlib.blake2b(identity, digest_size=12).hexdigest(),
            "kind": finding.kind,
            "status": finding.status,
            **finding.subject,
            "timestamp": rfc3339(finding.time_ns),
            "episode": episode.number,
            "tick": tick,
            **finding.details,
        }
        self._record(alert, episode)
        return alert

    def _record(self, alert: Alert, episode: _Episode) -> None:
        kind, user, item = key = subject_of(alert)
        self._episodes[key] = episode
        if kind == "pick":
            self._picks[user, episode.since_ns // DAY_NS] += 1
        elif episode.is_open:
            self._open[kind][user or item or ""] = alert
        else:
            self._open[kind].pop(user or item or "", None)
