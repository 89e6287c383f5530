"""A bounded range of topics, read like a log."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from ...operators.units import date_ns
from ...state.errors import FirstlightError
from ...state.links.events import ALL_TIME, in_range
from ..formats.chunks import Chunk
from ..formats.records import RecordDecoder
from .clients import Clients
from .cluster import Cluster, Offsets
from .decoding import decode
from .gaps import CompactionCheck
from .reader import read_range
from .settings import KafkaSettings, RangeSettings


class TopicLog:
    """Has the shape of `formats.log.Log`. Its end is fixed when it is opened, and it commits no offset.

    `total_bytes` and `read_bytes` count records, since Kafka does not say how large a range is.
    """

    def __init__(self, kafka: KafkaSettings, span: RangeSettings, decoder: RecordDecoder, now_ns: int) -> None:
        self._clients, self._decoder, self._now_ns = Clients(kafka), decoder, now_ns
        self._name = f"topic {', '.join(kafka.topics)}"
        cluster = Cluster(self._clients)
        partitions = cluster.partitions(kafka.topics)
        starts, ends = cluster.oldest(partitions), cluster.ends(partitions)
        self._range_ns = (
            date_ns(span.topic_from, "--topic-from") if span.topic_from else ALL_TIME[0],
            date_ns(span.topic_to, "--topic-to") if span.topic_to else ALL_TIME[1],
        )
        # Record times need not rise with offsets, so a record of the range may lie anywhere after its first.
        if span.topic_from:
            starts = cluster.at_time(partitions, self._range_ns[0])
        self._compaction = CompactionCheck(self._clients, cluster, span.accept_gaps)
        self.total_bytes: int | None = sum(max(ends[each] - starts[each], 0) for each in partitions)
        chunks = self._read(starts, ends)
        self._chunks = chain([next(chunks)], chunks)

    @property
    def mapping(self) -> str:
        return self._decoder.mapping

    def __iter__(self) -> Iterator[Chunk]:
        return self._chunks

    def _read(self, starts: Offsets, ends: Offsets) -> Iterator[Chunk]:
        events, example, counted = 0, "", Counter[str]()
        for batch in read_range(self._clients, starts, ends):
            self._compaction.check(batch.sparse_runs)
            records = len(batch.values)
            if self._range_ns != ALL_TIME:
                range_ms = -(-self._range_ns[0] // 10**6), -(-self._range_ns[1] // 10**6)
                batch = batch.where(in_range(np.array(batch.times_ms()), range_ms))
            if batch.values:
                decoded, rejects = decode(self._decoder, batch, self._now_ns)
                rows = [reject.row() for reject in rejects]
                events += len(decoded.events)
                if rows and not example:
                    example = "; {source} at offset {offset}: {reason}".format(**rows[0])
                types, counted = self._decoder.types.listed - counted, self._decoder.types.listed.copy()
                table = pl.DataFrame(rows) if rows else None
                yield Chunk(decoded.events, table, decoded.filtered, records, types=types)
        if not events:
            raise FirstlightError(f"{self._name} has no usable events in that range{example}")
