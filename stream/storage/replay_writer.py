"""Keeps a replay in a state folder, so that `run` can carry on from it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from ...operators.engine.ticks import Alert
from ...state.errors import FirstlightError
from ...state.links.events import Events
from .folder import StateFolder
from .progress import Progress
from .segments import MOST_EVENTS


class ReplayKeeper(StateFolder):
    """Use it in a `with`. Unless `finish` is reached, the folder stays empty."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._unstaged: list[Events] = []

    def __enter__(self) -> Self:
        if self.segments or self.outbox.last_number or self.manifest.progress.topics:
            self.__exit__(None, None, None)
            raise FirstlightError(
                f"{self.path} already holds a state; give --state a new folder, or add the log with run --backfill"
            )
        return self

    def add(self, events: Events) -> None:
        """From any one thread. Now and then it stops to write a segment."""
        if sum(map(len, self._unstaged)) + len(events) > MOST_EVENTS:
            self.stage(self._unstaged)
            self._unstaged = []
        self._unstaged.append(events)

    def finish(
        self, now_ns: int, alerts: Iterable[Alert], models: Mapping[str, bytes], settings: Mapping[str, Any]
    ) -> None:
        self.stage(self._unstaged)
        self.outbox.add(alerts)
        self.commit(Progress(now_ns=now_ns), settings, models)
