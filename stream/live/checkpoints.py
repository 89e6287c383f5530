"""Checkpoints, written on a thread of their own. docs/state.md numbers the steps."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from ...state.events import Events
from ..kafka.decoding import Reject
from ..sinks.topic import DeadLetters
from ..storage.folder import StateFolder
from ..storage.manifest import Progress
from ..storage.segments import MOST_EVENTS

_log = logging.getLogger(__name__)

_MOST_REJECTS = 50_000


class Checkpoints:
    """No method waits for the disk. A failure in writing is raised by `is_busy`, and nothing is written after it."""

    def __init__(
        self, folder: StateFolder, dead_letters: DeadLetters | None, committed: Callable[[Progress], None]
    ) -> None:
        self._folder, self._dead_letters, self._committed = folder, dead_letters, committed
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="checkpoints")
        self._jobs: deque[Future[None]] = deque()
        self._failed = False
        self._events: list[Events] = []
        self._event_count = 0
        self._rejects: list[Reject] = []
        self._begun: Progress | None = None
        self._begun_at = 0.0
        self.count = 0
        self.last_duration_s = 0.0
        self.last_at = time.time()

    @property
    def is_full(self) -> bool:
        """Whether as much is waiting as should be held in memory."""
        return self._event_count >= MOST_EVENTS * 0.75 or len(self._rejects) >= _MOST_REJECTS

    def is_busy(self) -> bool:
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft().result()
        return bool(self._jobs) or self._begun is not None

    def add(self, events: Events | None, rejects: Sequence[Reject] = ()) -> None:
        if events:
            self._events.append(events)
            self._event_count += len(events)
        self._rejects += rejects

    def stage(self, rows: Sequence[Mapping[str, Any]] = ()) -> None:
        """Writes what was added, and further rejects, without committing any of it."""
        self._submit(self._stage, self._events, self._rejects, rows)
        self._events, self._event_count, self._rejects = [], 0, []

    def begin(self, progress: Progress) -> None:
        """`progress` must describe exactly what was added. Ask the engine for its models, and then call `finish`."""
        self._begun, self._begun_at = progress, time.monotonic()
        self.stage()

    def finish(self, models: Mapping[str, bytes]) -> None:
        self._submit(self._commit, self._begun, models, self._begun_at)
        self._begun = None

    def close(self) -> None:
        self._thread.shutdown()

    def _submit(self, step: Callable[..., None], *arguments: Any) -> None:
        def job() -> None:
            if not self._failed:
                self._failed = True
                step(*arguments)
                self._failed = False

        self._jobs.append(self._thread.submit(job))

    def _stage(self, events: list[Events], rejects: list[Reject], rows: Sequence[Mapping[str, Any]]) -> None:
        self._folder.stage(events, [*rows, *(reject.row() for reject in rejects)])  # steps 1 and 2
        if self._dead_letters and rejects:
            self._dead_letters.send(rejects)  # step 3

    def _commit(self, progress: Progress, models: Mapping[str, bytes], begun_at: float) -> None:
        self._folder.commit(progress, models=models)  # steps 4 to 6
        self.count, self.last_at, self.last_duration_s = self.count + 1, time.time(), time.monotonic() - begun_at
        _log.debug("Checkpoint of %d events took %.3f s", self._folder.manifest.events, self.last_duration_s)
        self._committed(progress)  # step 7
        self._folder.merge_segments()  # step 8
