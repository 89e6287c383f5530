"""A batch of a log's records as events and rejects, whichever process decodes it."""

import copy
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from ...operators.engine.ticks import EncodedBlock
from ...state.ids.texts import Texts
from ...state.links.events import NO_EVENTS, Events
from ...state.native.arrays import Array
from . import limits
from .batch import Batch
from .conversion import convert
from .dispatch import Part, naming
from .event_types import TypeCounts
from .rejects import rejects_of
from .settings import ReadSettings
from .times import Convention, OutOfTurnError, TimeReader


@dataclass(frozen=True, slots=True)
class Chunk:
    events: Events
    rejects: pl.DataFrame | None
    """`source`, `line` (or row, from 1), `reason` and `record`, of the first rejects for each reason."""
    filtered: int
    """Records left out for their event type, or by a query."""
    read_bytes: int
    """Stored bytes read for this chunk, out of the log's `total_bytes`."""
    encoded: EncodedBlock | None = None
    """In place of the events: a block for another process to decode."""
    in_turn: Callable[[], "Chunk"] | None = None
    """Decodes the block here, if the other process gives no receipt. Call it once all earlier blocks are decoded."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """By reason, how many rejects there are beyond those in `rejects`."""
    types: Mapping[str, int] = field(default_factory=dict)
    """How many records have each event type."""

    @property
    def rejected(self) -> int:
        return (0 if self.rejects is None else self.rejects.height) + sum(self.left_out.values())

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        rejects = 0 if self.rejects is None else int(self.rejects.estimated_size())
        return self.events.nbytes + rejects + (limits.RECORD_BYTES if self.encoded else 0)


class BlockReceipt(NamedTuple):
    """What process 0 needs to know of a block that another process decoded."""

    time_ns: Array
    rest: Chunk
    """Without its events."""


class ChunkMaker(NamedTuple):
    settings: ReadSettings
    ratings: bool
    now_ns: int

    def chunk(self, source: str, batch: Batch, times: TimeReader, read_bytes: int = 0) -> Chunk:
        types = TypeCounts(self.settings)
        events, _, rejected, filtered = convert(
            batch.columns, batch.faults, self.settings, times, self.ratings, self.now_ns, types
        )
        rejects, left_out = rejects_of(source, batch, rejected)
        if 2 * len(events) < batch.faults.size:
            events = replace(events, user=_compact(events.user), item=_compact(events.item))
        return Chunk(events, rejects, filtered + batch.filtered, read_bytes, left_out=left_out, types=types.listed)

    def out_of_turn(self, source: str, batch: Batch, known: Convention, read_bytes: int = 0) -> Chunk | None:
        """None, with the batch as it was, if reading its times must wait for the blocks before it."""
        times = TimeReader(self.settings, known, in_turn=False)
        try:
            return self.chunk(source, replace(batch, faults=copy.deepcopy(batch.faults)), times, read_bytes)
        except OutOfTurnError:
            return None

    def encoded(self, source: str, part: Part, known: Convention) -> EncodedBlock:
        """Packed here, off the dataflow's thread, as Bytewax copies what it sends several times."""
        contents = pickle.dumps((part, known), pickle.HIGHEST_PROTOCOL)
        return partial(self._open, source, pa.compress(contents, "lz4_raw", asbytes=True), len(contents))

    def _open(self, source: str, packed: bytes, size: int) -> tuple[Events, BlockReceipt | None]:
        part, known = pickle.loads(pa.decompress(packed, size, "lz4_raw"))
        with naming(source):
            chunk = self.out_of_turn(source, part.parse(), known)
        if chunk is None:
            return empty_block()
        return chunk.events, BlockReceipt(chunk.events.time_ns, replace(chunk, events=NO_EVENTS))


def _compact(ids: Texts) -> Texts:
    """Without the text of the rows that were dropped, which would stay in memory as long as the events do."""
    return Texts.from_series(ids.to_series()) if len(ids) else NO_EVENTS.user


def empty_block() -> tuple[Events, None]:
    """Holds the place of a block that waits for its turn."""
    return NO_EVENTS, None
