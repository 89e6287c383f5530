"""A restart: each process reads its own share's segments, and a tick takes one from each."""

from collections.abc import Iterator
from concurrent.futures import Future
from itertools import zip_longest

from ...operators.engine.ticks import Mode
from ..storage.manifest import Manifest, Segment
from ..storage.restore import rows_by_mode
from .reports import Batch
from .services import Services
from .worker_source import WorkerSource

_Part = tuple[Segment, range]


def restored_batches(stored: Manifest, services: Services) -> Iterator[tuple[list[Batch], Mode] | None]:
    """None while they are being read. The events that the last run held come last, with the mode `HOLD`."""
    rounds = _rounds(stored)
    coming = _read(rounds[0][0], services) if rounds else []
    for number, (_, mode) in enumerate(rounds, start=1):
        answers = yield from services.awaited(coming)
        coming = _read(rounds[number][0], services) if rounds[number:] else []
        if batches := [batch for answer in answers for batch in answer]:
            yield batches, mode


def _rounds(stored: Manifest) -> list[tuple[list[_Part], Mode]]:
    parts: dict[Mode, dict[int, list[_Part]]] = {Mode.RESTORE: {}, Mode.HOLD: {}}
    acted_on = stored.events - stored.progress.held
    for segment in stored.segments:
        for rows, mode in rows_by_mode(segment.events, acted_on):
            parts[mode].setdefault(segment.share, []).append((segment, rows))
        acted_on -= segment.events
    return [(list(filter(None, row)), mode) for mode, shares in parts.items() for row in zip_longest(*shares.values())]


def _read(parts: list[_Part], services: Services) -> list[Future[list[Batch]]]:
    sources = services.sources[:: services.cluster.workers]
    return [sources[segment.share].call(WorkerSource.restore, segment, rows) for segment, rows in parts]
