"""A bounded range of topics, read like a log."""

from collections.abc import Iterator
from itertools import chain

import polars as pl

from ...operators.units import moment_ns
from ...state.errors import FirstlightError
from ..formats.chunks import Chunk
from ..formats.records import RecordDecoder
from .clients import Clients
from .cluster import Cluster, Offsets
from .decoding import decode
from .reader import read_range
from .settings import KafkaSettings, RangeSettings


class TopicLog:
    """Has the shape of `reading.log.Log`. Its end is fixed when it is opened, and it commits no offset.

    `total_bytes` and `read_bytes` count records, since Kafka does not say how large a range is.
    """

    def __init__(self, kafka: KafkaSettings, span: RangeSettings, decoder: RecordDecoder, now_ns: int) -> None:
        self._clients, self._decoder, self._now_ns = Clients(kafka), decoder, now_ns
        self._name = f"topic {', '.join(kafka.topics)}"
        cluster = Cluster(self._clients)
        partitions = cluster.partitions(kafka.topics)
        starts, ends = cluster.oldest(partitions), cluster.ends(partitions)
        if span.topic_from:
            starts = cluster.at_time(partitions, moment_ns(span.topic_from, "--topic-from"))
        if span.topic_to:
            ends = cluster.at_time(partitions, moment_ns(span.topic_to, "--topic-to"))
        self.total_bytes: int | None = sum(max(ends[each] - starts[each], 0) for each in partitions)
        chunks = self._read(starts, ends)
        self._chunks = chain([next(chunks)], chunks)

    @property
    def mapping(self) -> str:
        return self._decoder.mapping

    def __iter__(self) -> Iterator[Chunk]:
        return self._chunks

    def _read(self, starts: Offsets, ends: Offsets) -> Iterator[Chunk]:
        events, example = 0, ""
        for batch in read_range(self._clients, starts, ends):
            if batch.values:
                decoded, rejects = decode(self._decoder, batch, self._now_ns)
                rows = [reject.row() for reject in rejects]
                events += len(decoded.events)
                if rows and not example:
                    example = "; {source} at offset {offset}: {reason}".format(**rows[0])
                yield Chunk(decoded.events, pl.DataFrame(rows) if rows else None, decoded.filtered, len(batch.values))
        if not events:
            raise FirstlightError(f"{self._name} has no usable events in that range{example}")
