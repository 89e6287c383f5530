"""Checkpoints, written on a thread of their own. docs/state.md numbers the steps."""

import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from ...state.links.events import Expired
from ..kafka.decoding import RejectedRecord
from ..sinks.dead_letters import DeadLetters
from ..storage.folder import StateFolder
from ..storage.progress import Progress
from .reports import Batch

_log = logging.getLogger(__name__)

_FULL_EVENTS = 1_000_000  # more would push the dictionaries of a segment out of the cache, and slow a catch-up
_FULL_REJECTS = 50_000
_FULL_BYTES = 128 * 2**20

_Result = TypeVar("_Result")


@dataclass
class _Unstaged:
    keys: defaultdict[int, list[Hashable]] = field(default_factory=lambda: defaultdict(list))
    events: Counter[int] = field(default_factory=Counter)
    size_bytes: Counter[int] = field(default_factory=Counter)
    """These three are by share. Rejects are held in process 0."""
    rejects: list[RejectedRecord] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    left_out: int = 0


class Checkpoints:
    """Owns the one thread that writes to the folder and has the shares written, which `close` ends.

    A failure in writing is raised by `is_busy`, and nothing is written after it.
    """

    def __init__(
        self,
        folder: StateFolder,
        every_s: float,
        dead_letters: DeadLetters | None,
        after_commit: Callable[[Progress], None],
    ) -> None:
        self._folder, self._every_s = folder, every_s
        self._dead_letters, self._after_commit = dead_letters, after_commit
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="checkpoints")
        self._jobs: deque[Future[None]] = deque()
        self._failure: BaseException | None = None
        self._unstaged = _Unstaged()
        self._expired: list[Expired] = []
        self._progress = folder.manifest.progress
        self._begun_at = time.monotonic()
        self.awaits_models = False
        self.count = 0
        self.last_duration_s = 0.0
        self.last_at = time.time()

    @property
    def is_full(self) -> bool:
        """Whether as much is waiting as any one process should hold in memory."""
        unstaged = self._unstaged
        rejects = len(unstaged.rejects) + len(unstaged.rows)
        events, size_bytes = (max(each.values(), default=0) for each in (unstaged.events, unstaged.size_bytes))
        return events >= _FULL_EVENTS or rejects >= _FULL_REJECTS or size_bytes >= _FULL_BYTES

    @property
    def jobs(self) -> list[Future[None]]:
        """The writes that may not have ended."""
        return list(self._jobs)

    def is_busy(self) -> bool:
        while self._jobs and self._jobs[0].done():
            self._jobs.popleft().result()
        return bool(self._jobs) or self.awaits_models

    def add(self, batches: Sequence[Batch], rejects: Sequence[RejectedRecord] = ()) -> None:
        unstaged = self._unstaged
        for batch in batches:
            unstaged.keys[batch.share].append(batch.key)
            unstaged.events[batch.share] += batch.events
            unstaged.size_bytes[batch.share] += batch.size_bytes
        unstaged.rejects += rejects
        unstaged.size_bytes[0] += sum(each.size for each in rejects)

    def add_file_rejects(self, rows: Sequence[dict[str, Any]], left_out: int) -> None:
        self._unstaged.rows += rows
        self._unstaged.left_out += left_out

    def add_expired(self, expired: Expired) -> None:
        """Before `finish`, so that a checkpoint has all that expired by its clock, which a sweep relies on."""
        self._expired.append(expired)

    def stage_events(self) -> None:
        """Has the events added so far written before whatever is `run` next. Does not wait."""
        keys, self._unstaged.keys, self._unstaged.events = self._unstaged.keys, defaultdict(list), Counter()
        self._submit(self._folder.stage_held, keys)

    def stage(self) -> None:
        """Writes what was added without committing it. Does not wait."""
        self._submit(self._stage, self._unstaged)
        self._unstaged = _Unstaged()

    def begin(self, progress: Progress) -> None:
        """`progress` must describe exactly what was added. Ask the engine for its models, and then call `finish`."""
        self._progress, self._begun_at, self.awaits_models = progress, time.monotonic(), True
        self.stage()

    def begin_if_due(self, progress: Callable[[], Progress]) -> bool:
        """A quiet stream costs no writes."""
        due = self.is_full or time.monotonic() - self._begun_at >= self._every_s
        if not due or self.is_busy():
            return False
        self._begun_at = time.monotonic()
        if (current := progress()) != self._progress or self._expired:
            self.begin(current)
        return self.awaits_models

    def finish(self, models: Mapping[str, bytes]) -> None:
        self._submit(self._commit, self._progress, models, self._expired, self._begun_at)
        self._expired, self.awaits_models = [], False

    def run(self, step: Callable[[], _Result]) -> Future[_Result]:
        """Other work on the folder, in turn with checkpoints."""

        def job() -> _Result:
            if self._failure:
                raise self._failure
            try:
                return step()
            except BaseException as failure:
                self._failure = failure
                raise

        return self._thread.submit(job)

    def close(self) -> None:
        self._thread.shutdown()

    def _submit(self, step: Callable[..., None], *arguments: Any) -> None:
        self._jobs.append(self.run(partial(step, *arguments)))

    def _stage(self, unstaged: _Unstaged) -> None:
        rows = unstaged.rows + [each.row() for each in unstaged.rejects]
        self._folder.stage_held(unstaged.keys)  # step 1
        self._folder.stage([], rows, unstaged.left_out)
        if self._dead_letters and unstaged.rejects:
            self._dead_letters.send(unstaged.rejects)  # step 2

    def _commit(self, progress: Progress, models: Mapping[str, bytes], expired: list[Expired], begun_at: float) -> None:
        self._folder.stage([], expired=expired)
        self._folder.commit(progress, models=models)  # steps 3 to 6
        self.count, self.last_at, self.last_duration_s = self.count + 1, time.time(), time.monotonic() - begun_at
        _log.debug("Checkpoint of %d events took %.3f s", self._folder.manifest.events, self.last_duration_s)
        self._after_commit(progress)  # step 7
