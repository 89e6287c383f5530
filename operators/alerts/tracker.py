"""The life cycle of alerts: episodes, ids, and the limit on picks."""

import hashlib
import heapq
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson

from ...state.links.events import DAY_NS, EARLIEST_NS, Subjects
from ..branches.protocol import Finding
from ..engine.ticks import Alert
from ..units import from_rfc3339, rfc3339
from .erasure import FORGOTTEN, is_notice

REMEMBERED = 50_000
"""A bounded tracker remembers this many picks and as many resolved alerts, besides all that are open."""

_Key = tuple[str, str | None, str | None]  # kind, user, item


def subject_of(alert: Alert) -> _Key:
    return alert["kind"], alert.get("user"), alert.get("item")


class Dropped(NamedTuple):
    """What must still be known of the alerts that were sent and are no longer kept."""

    any: bool = False
    """If so, an episode's number may come round again, and so no longer makes an id unique."""
    picks_through_ns: int = EARLIEST_NS
    """A link up to this time may have been a pick already, so it is never one again."""


NONE_DROPPED = Dropped()


class _Episode(NamedTuple):
    number: int = 0
    is_open: bool = False
    since_ns: int = 0


class AlertTracker:
    """Made from the alerts already sent, so a restart neither repeats one nor reuses its id. Any thread may call.

    One that is `bounded` drops its oldest picks and resolved alerts, as a run without an end must.
    """

    def __init__(self, sent: Iterable[Alert] = (), dropped: Dropped = NONE_DROPPED, bounded: bool = False) -> None:
        self.dropped, self._bounded = dropped, bounded
        self._lock = threading.RLock()
        self._episodes: dict[_Key, _Episode] = {}
        self._open: dict[str, dict[str, Alert]] = {"discoverer": {}, "perceptive": {}, "rising_item": {}}
        self._resolved: OrderedDict[_Key, None] = OrderedDict()  # oldest first
        self._picks: list[tuple[int, _Key]] = []  # a heap, by time
        self._daily_picks: Counter[tuple[str | None, int]] = Counter()  # by user and day
        self._bases: dict[str, str] | None = None
        for alert in sent:
            self._record(alert, from_rfc3339(alert["timestamp"]))

    def bases(self) -> Mapping[str, str]:
        """By user, what their open discoverer alert was raised on. It is made anew only after a change."""
        with self._lock:
            if self._bases is None:
                self._bases = {user: each.get("basis", "surprisal") for user, each in self._open["discoverer"].items()}
            return self._bases

    def basis_of(self, user: str) -> str | None:
        return self.bases().get(user)

    def open(self, kind: str) -> Mapping[str, Alert]:
        """A copy of the alerts that are firing and may yet resolve, by user or item.

        They lack their lists and objects, such as `evidence`, which name other users and items.
        """
        with self._lock:
            return dict(self._open[kind])

    def has_fired(self, kind: str, user: str | None = None, item: str | None = None) -> bool:
        """Whether this user or item has had an alert of this kind, as far as is remembered."""
        return (kind, user, item) in self._episodes

    def remembers(self, alert: Alert) -> bool:
        """Whether a tracker made after a restart would need this alert."""
        with self._lock:
            episode = self._episodes.get(subject_of(alert), _Episode())
        return (episode.number, episode.is_open) == (alert["episode"], alert["status"] == "firing")

    def may_pick(self, user: str, time_ns: int, picks_per_day: int) -> bool:
        """Whether the user was alerting by this time, still is, and has picks left that day."""
        with self._lock:
            episode = self._episodes.get(("discoverer", user, None), _Episode())
            recent = time_ns >= episode.since_ns and time_ns > self.dropped.picks_through_ns
            return episode.is_open and recent and self._daily_picks[user, time_ns // DAY_NS] < picks_per_day

    def announce(self, finding: Finding, tick: int) -> Alert | None:
        """The alert for a finding, or None if it would say nothing new."""
        key = finding.kind, finding.subject.get("user"), finding.subject.get("item")
        with self._lock:
            before, firing = self._episodes.get(key, _Episode()), finding.status == "firing"
            if firing == before.is_open:
                return None
            number = before.number + firing
            payload = {
                "kind": finding.kind,
                "status": finding.status,
                **finding.subject,
                "timestamp": rfc3339(finding.time_ns),
                "episode": number,
                "tick": tick,
                **finding.details,
            }
            identity = orjson.dumps(payload if self.dropped.any else [*key, number, finding.status])
            alert = {"id": hashlib.blake2b(identity, digest_size=12).hexdigest(), **payload}
            self._record(alert, int(finding.time_ns))
            return alert

    def erase(self, subjects: Subjects, now_ns: int, tick: int) -> list[Alert]:
        """Drops all that is held of these subjects, and returns the notices that resolve their open alerts."""
        with self._lock:
            theirs = [key for key in self._episodes if key[1] in subjects.users or key[2] in subjects.items]
            firing = [self._open[kind].get(user or item or "") for kind, user, item in theirs if kind != "pick"]
            notices = [self.announce(_forgotten(alert, now_ns), tick) for alert in firing if alert]
            for key in theirs:
                self._drop(key)
            if theirs:
                self._picks = [pick for pick in self._picks if pick[1] in self._episodes]
                heapq.heapify(self._picks)
            return [notice for notice in notices if notice]

    def _record(self, alert: Alert, time_ns: int) -> None:
        kind, user, item = key = subject_of(alert)
        self._bases = None if kind == "discoverer" else self._bases
        if is_notice(alert):
            self._drop(key)
            return
        if kind == "pick" and key in self._episodes:  # the pair was picked before, dropped, and linked anew
            self._picks.remove((self._episodes[key].since_ns, key))
            heapq.heapify(self._picks)
            self._drop(key)
        self._episodes[key] = episode = _Episode(alert["episode"], alert["status"] == "firing", time_ns)
        if kind == "pick":
            heapq.heappush(self._picks, (time_ns, key))
            self._daily_picks[user, time_ns // DAY_NS] += 1
        elif episode.is_open:
            self._open[kind][user or item or ""] = {
                name: value for name, value in alert.items() if not isinstance(value, list | dict)
            }
            self._resolved.pop(key, None)
        else:
            self._open[kind].pop(user or item or "", None)
            self._resolved[key] = None
        if self._bounded:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        if len(self._resolved) > REMEMBERED:
            self._drop(next(iter(self._resolved)))
        if len(self._picks) > REMEMBERED:
            time_ns, key = heapq.heappop(self._picks)
            self.dropped = Dropped(True, max(time_ns, self.dropped.picks_through_ns))
            self._drop(key)

    def _drop(self, key: _Key) -> None:
        """Of a pick, leaves its place in the heap to the caller."""
        kind, user, item = key
        self._bases = None if kind == "discoverer" else self._bases
        self.dropped = self.dropped._replace(any=True)
        episode = self._episodes.pop(key, None)
        if kind != "pick":
            self._open[kind].pop(user or item or "", None)
            self._resolved.pop(key, None)
        elif episode:
            day = user, episode.since_ns // DAY_NS
            self._daily_picks[day] -= 1
            if not self._daily_picks[day]:
                del self._daily_picks[day]


def _forgotten(firing: Alert, now_ns: int) -> Finding:
    subject = {role: name for role, name in firing.items() if role in ("user", "item")}
    return Finding(firing["kind"], "resolved", subject, max(now_ns, from_rfc3339(firing["timestamp"])), FORGOTTEN)
