"""A catalogue as a Kafka topic. A record replaces its item's entry, and a tombstone deletes that of its key."""

import logging
from typing import Any

import polars as pl

from ...operators.catalog.listing import as_entries
from ..formats.catalog import CatalogDecoder
from ..kafka.batches import RecordBatch
from ..kafka.clients import Clients
from ..kafka.cluster import Cluster
from ..kafka.decoding import RejectedRecord
from ..kafka.reader import read_range
from ..storage.catalog import CatalogRecords
from ..storage.manifest import CatalogPosition

_log = logging.getLogger(__name__)


class CatalogTopic:
    """Reads on from `position`, or from its oldest record. One that cannot be used is skipped, with a warning."""

    def __init__(self, position: CatalogPosition, clients: Clients, decoder: CatalogDecoder) -> None:
        self._position, self._clients, self._decoder, self._cluster = position, clients, decoder, Cluster(clients)

    def poll(self) -> CatalogRecords | None:
        """What has come since the last call that returned."""
        topic, cluster = self._position.topic, self._cluster
        partitions, topic_id = cluster.partitions([topic]), cluster.topic_ids([topic]).get(topic)
        starts, ends = cluster.oldest(partitions), cluster.ends(partitions)
        for partition in partitions if topic_id == self._position.id else ():
            if starts[partition] < (offset := self._position.offsets.get(partition.number, 0)) <= ends[partition]:
                starts[partition] = offset
        if starts == ends:
            return None
        parts = [self._decode(batch) for batch in read_range(self._clients, starts, ends)]
        self._position = CatalogPosition(topic, topic_id, {partition.number: end for partition, end in ends.items()})
        if not parts:
            return None
        records = pl.concat(parts).sort("partition", "offset")
        entries = records.drop("partition", "offset", "written_ms")
        return CatalogRecords(entries, records["written_ms"].to_numpy() * 10**6, self._position)

    def _decode(self, batch: RecordBatch) -> pl.DataFrame:
        deletions = [message for message in batch.tombstones if message.key()]
        keys = pl.Series("item", [message.key().decode(errors="replace") for message in deletions], pl.String)
        parts = [_placed(keys.to_frame(), deletions)]
        if batch.values:
            entries, rows, rejects = self._decoder.decode(batch.values)
            parts.append(_placed(entries, [batch.messages[row] for row in rows]))
            if rejects:
                first = RejectedRecord(batch.messages[rejects[0][0]], rejects[0][1]).row() | {"count": len(rejects)}
                _log.warning(
                    "Skipped %(count)d of the catalogue, first %(source)s offset %(offset)s: %(reason)s", first
                )
        return pl.concat(parts)


def _placed(entries: pl.DataFrame, messages: list[Any]) -> pl.DataFrame:
    places = [(message.partition(), message.offset(), message.timestamp()[1]) for message in messages]
    schema = dict.fromkeys(("partition", "offset", "written_ms"), pl.Int64)
    return as_entries(entries).hstack(pl.DataFrame(places, schema, orient="row"))
