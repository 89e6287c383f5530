"""Keeps a replay in a state folder, so that `run` can carry on from it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from ...operators.engine.ticks import Alert, Outcome
from ...state.errors import FirstlightError
from ...state.links.events import Events, Expired
from .expiry import sweep_expired
from .folder import StateFolder
from .progress import Progress
from .segments import fits


class ReplayKeeper(StateFolder):
    """Use it in a `with`. Unless `finish` is reached, the folder stays empty."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._unstaged: list[Events] = []
        self._events = self._bytes = 0
        self._expired: list[Expired] = []

    def __enter__(self) -> Self:
        stored = self.manifest
        if stored.segments or stored.tombstones or stored.progress.topics or self.outbox.last_number:
            self.__exit__(None, None, None)
            raise FirstlightError(
                f"{self.path} already holds a state; give --state a new folder, or add the log with run --backfill"
            )
        return self

    def add(self, events: Events) -> None:
        """From any one thread. Now and then it stops to write a segment."""
        if not fits(self._events + len(events), self._bytes + events.nbytes):
            self.stage(self._unstaged)
            self._unstaged, self._events, self._bytes = [], 0, 0
        self._unstaged.append(events)
        self._events, self._bytes = self._events + len(events), self._bytes + events.nbytes

    def record(self, outcome: Outcome) -> None:
        if outcome.expired:
            self._expired.append(outcome.expired)

    def finish(
        self, now_ns: int, alerts: Iterable[Alert], models: Mapping[str, bytes], settings: Mapping[str, Any]
    ) -> None:
        self.stage(self._unstaged, expired=self._expired)
        self.outbox.add(alerts)
        self.commit(Progress(now_ns=now_ns), settings, models)
        if self._expired:
            for _ in sweep_expired(self):
                pass
