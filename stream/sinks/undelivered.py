"""The alerts that a sink refused. Each stays in undelivered.jsonl until it has been sent again and taken."""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec

from ...operators.engine.ticks import Alert
from ...state.errors import FirstlightError
from ..storage.disk import append_to_file, check_version, json_lines, read_json_lines, replace_file
from ..storage.folder import UNDELIVERED

_log = logging.getLogger(__name__)

FORMAT = 1


class _Alert(msgspec.Struct):
    id: str
    kind: str
    user: str | None = None
    item: str | None = None


class _Row(msgspec.Struct):
    """What resending relies on, checked because people may edit the file."""

    sink: Literal["webhook", "topic", "slack", "teams", "discord"]
    alert: _Alert
    format: int = 1


class Undelivered:
    """Safe to share between threads. People may delete the file at any time."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / UNDELIVERED
        self.revision = 0
        """How often the stored alerts have been rewritten. A copy from an earlier revision may hold erased ids."""
        self._lock = threading.Lock()
        self._ids: dict[str, set[str]] = {}
        self._count()

    def count(self, sink: str | None = None) -> int:
        """Of one sink, or of all."""
        by_sink = self._ids.copy() if self.path.exists() else {}
        return sum(len(ids) for name, ids in by_sink.items() if sink in (name, None))

    @property
    def sinks(self) -> list[str]:
        return sorted(self._ids)

    def alerts(self, sink: str) -> list[Alert]:
        """Oldest first."""
        with self._lock:
            return [row["alert"] for row in self._rows() if row["sink"] == sink]

    def keep(self, sink: str, alert: Alert, reason: str, revision: int) -> bool:
        """False, and nothing is kept, if this copy of the alert is from an earlier revision."""
        with self._lock:
            if revision != self.revision:
                return False
            if not self.path.exists():
                self._ids = {}
            append_to_file(self.path, json_lines([{"sink": sink, "reason": reason, "alert": alert}]))
            self._ids.setdefault(sink, set()).add(alert["id"])
        _log.error("The %s sink refused alert %s (%s); it is set aside in %s", sink, alert["id"], reason, self.path)
        return True

    def remove(self, sink: str, ids: Collection[str]) -> None:
        with self._lock:
            if self.path.exists():
                kept = (row for row in self._rows() if row["sink"] != sink or row["alert"]["id"] not in ids)
                replace_file(self.path, json_lines(kept))
            self._count()

    @contextmanager
    def revising(self) -> Iterator[None]:
        """Leaves the file to the caller."""
        with self._lock:
            try:
                yield
            finally:
                self.revision += 1
                self._count()

    def _rows(self) -> list[dict[str, Any]]:
        """One for each sink and alert, with the latest reason."""
        rows = {}
        for row in read_json_lines(self.path):
            try:
                check_version(self.path, msgspec.convert(row, _Row).format, FORMAT)
            except msgspec.ValidationError as error:
                raise FirstlightError(
                    f"{self.path} holds a line that is no refused alert ({error}); remove it"
                ) from None
            rows[row["sink"], row["alert"]["id"]] = row
        return list(rows.values())

    def _count(self) -> None:
        ids = defaultdict(set)
        for row in self._rows():
            ids[row["sink"]].add(row["alert"]["id"])
        self._ids = dict(ids)
