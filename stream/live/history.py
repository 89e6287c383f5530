"""What a live run does before it reads the topic: it finds its shares, restores them, and loads --backfill."""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import cycle

import numpy as np

from ...operators.engine.ticks import Mode, Tick
from ...state.links.events import Awards, Events
from ..formats.chunks import Chunk
from ..runtime.read_ahead import ReadAhead
from ..storage.distribution import distribute
from ..storage.encoding import without
from ..storage.folder import StateFolder
from ..storage.restore import first_tick
from .backfill import Backfill
from .catch_up import CatchUp
from .restoration import restored_batches
from .services import Services
from .status import RunStatus
from .worker_source import WorkerSource

_log = logging.getLogger(__name__)


class History:
    def __init__(
        self, folder: StateFolder, backfill: Backfill, services: Services, status: RunStatus, catch_up: CatchUp
    ) -> None:
        self._folder, self._backfill, self._services, self._catch_up = folder, backfill, services, catch_up
        self._status, self._intake, self._checkpoints = status, status.intake, status.checkpoints

    def ticks(
        self, awards: Callable[[], Awards | None], should_stop: Callable[[], bool]
    ) -> Generator[Tick | None, None, None]:
        """Close it, if it is not run to its end."""
        yield from self._services.awaited([self._checkpoints.run(partial(self._connect, should_stop))])
        yield from self._restore(awards())
        yield from self._load()

    def _connect(self, should_stop: Callable[[], bool]) -> None:
        folder, services = self._folder, self._services
        distribute(folder, services.shares, should_stop)
        services.add_tombstones(folder.tombstones.contents, appended=False)
        folder.on_tombstones = services.add_tombstones

    def _restore(self, awards: Awards | None) -> Iterator[Tick | None]:
        stored, catch_up, began_at = self._folder.manifest, self._catch_up, time.monotonic()
        if stored.events:
            _log.info("Restoring %s stored events", f"{stored.events:,}")
        yield first_tick(stored.events, catch_up.now_ns, self._folder.tombstones, awards)
        for read in restored_batches(stored, self._services):
            if read is None:
                yield None
            else:
                batches, mode = read
                yield catch_up.restore(batches) if mode is Mode.RESTORE else catch_up.load(batches)
        if stored.events:
            _log.info("Restored in %.1f s", time.monotonic() - began_at)

    def _load(self) -> Iterator[Tick | None]:
        """Process 0 reads the files, and hands their chunks to the workers in turn, to store and to route."""
        backfill, services, checkpoints = self._backfill, self._services, self._checkpoints
        if backfill.files:
            self._status.phase = "backfilling"
            with closing(ReadAhead(backfill.chunks, depth=4)) as chunks:
                for chunk, source in zip(chunks, cycle(services.sources)):
                    events = yield from self._new_events(chunk)
                    (batches,) = yield from services.awaited([source.call(WorkerSource.add_history, events)])
                    self._intake.held += len(events)
                    checkpoints.add(batches)
                    if checkpoints.is_full:
                        yield from services.awaited(checkpoints.jobs)  # which bounds memory
                        checkpoints.stage()
                    yield self._catch_up.load(batches)
            self._intake.watermark.advance()  # only now, since a log may be in any order
        if backfill.files or backfill.fingerprints:
            # One commit for all of it: a crash part of the way through leaves nothing to load twice.
            self._intake.backfilled += backfill.fingerprints
            checkpoints.begin(self._intake.progress())
            yield Tick(None, self._catch_up.now_ns, Mode.HOLD, save=True)

    def _new_events(self, chunk: Chunk) -> Generator[None, None, Events]:
        intake, unwanted = self._intake, self._folder.tombstones.covers(chunk.events)
        intake.skipped.update(rejected=chunk.rejected, filtered=chunk.filtered, gone=int(unwanted.sum()))
        intake.types.update(chunk.types)
        intake.watermark.observe(chunk.events.time_ns)
        if chunk.rejects is not None:
            self._checkpoints.add_file_rejects(chunk.rejects.to_dicts(), sum(chunk.left_out.values()))
        if self._folder.manifest.events:
            answers = yield from self._services.awaited(self._services.ask_if_stored(chunk.events))
            unwanted |= np.logical_or.reduce(answers)
        return without(chunk.events, unwanted)
