"""Erases a user or an item from a state folder."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...operators.alerts.tracker import AlertTracker
from ...operators.branches.protocol import Finding
from ...operators.engine.ticks import Alert
from ...operators.units import from_rfc3339
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from .disk import json_lines, read_json_lines, replace_file
from .folder import REJECTED, UNDELIVERED, StateFolder
from .outbox import FORGOTTEN, Entry, is_notice, standing


@dataclass(frozen=True)
class Forgotten:
    events: int
    alerts: int
    resolved: int


class Forgetting:
    """Each step can be done twice, so after a crash it is enough to run it again."""

    def __init__(self, folder: StateFolder, users: Collection[str], items: Collection[str]) -> None:
        self._folder = folder
        self._ids = {"user": set(users), "item": set(items)}

    def run(self) -> Forgotten:
        alerts, resolved = self._from_outbox()
        self._from_undelivered()
        self._from_rejects()
        events = self._from_segments()
        self._folder.commit()  # the models stay: they hold weights, and no id from any event
        return Forgotten(events, alerts, resolved)

    def _from_segments(self) -> int:
        folder, erased = self._folder, 0
        kept = []
        for segment in folder.segments:
            events = folder.read_segment(segment)
            doomed = _among(events.user, self._ids["user"]) | _among(events.item, self._ids["item"])
            erased += int(doomed.sum())
            if not doomed.all():
                kept.append(folder.write_segment([events.take(np.flatnonzero(~doomed))]) if doomed.any() else segment)
        folder.segments = kept
        return erased

    def _from_outbox(self) -> tuple[int, int]:
        outbox = self._folder.outbox
        theirs = [entry for entry in outbox.entries if self._names(entry.alert) and not is_notice(entry.alert)]
        notices = [self._notice(entry.alert) for entry in standing(outbox.entries) if self._names(entry.alert)]
        outbox.add(notices)
        outbox.revise(
            lambda entries: [
                Entry(number, alert if is_notice(alert) else self._without(alert))
                for number, alert in entries
                if is_notice(alert) or not self._names(alert)
            ]
        )
        return len(theirs), len(notices)

    def _notice(self, firing: Alert) -> Alert:
        subject = {role: firing[role] for role in self._ids if role in firing}
        now_ns = max(self._folder.manifest.progress.now_ns, from_rfc3339(firing["timestamp"]))
        notice = AlertTracker([firing]).announce(Finding(firing["kind"], "resolved", subject, now_ns, FORGOTTEN), 0)
        assert notice is not None
        return notice

    def _from_undelivered(self) -> None:
        path = self._folder.path / UNDELIVERED
        if path.exists():
            rows = read_json_lines(path)
            replace_file(path, json_lines(self._without(row) for row in rows if not self._names(row["alert"])))

    def _from_rejects(self) -> None:
        """A rejected record could not be understood, so any that has the id as a whole word loses its text."""
        path = self._folder.path / REJECTED
        ids = self._ids["user"] | self._ids["item"]
        spellings = ids | {json.dumps(each, ensure_ascii=escaped)[1:-1] for each in ids for escaped in (True, False)}
        mention = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, spellings))})(?!\w)")
        if path.exists():
            rows = read_json_lines(path)
            replace_file(
                path, json_lines(row | {"record": ""} if mention.search(row["record"]) else row for row in rows)
            )

    def _names(self, value: Any) -> bool:
        return isinstance(value, dict) and any(value.get(role) in ids for role, ids in self._ids.items())

    def _without(self, value: Any) -> Any:
        """Other subjects' alerts name users and items in their evidence."""
        if isinstance(value, list):
            return [self._without(each) for each in value if not self._names(each)]
        if isinstance(value, dict):
            return {name: self._without(each) for name, each in value.items() if not self._names(each)}
        return value


def _among(column: Texts, ids: Collection[str]) -> Array:
    found: Array = pc.is_in(column.to_arrow(), pa.array(list(ids), pa.large_string())).to_numpy(zero_copy_only=False)
    return found
