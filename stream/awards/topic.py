"""Awards as the JSON values of a Kafka topic."""

import logging

from ...state.links.events import Awards
from ..formats.awards import decode_awards
from ..formats.settings import ReadSettings
from ..kafka.batches import RecordBatch
from ..kafka.clients import Clients
from ..kafka.cluster import Cluster
from ..kafka.decoding import RejectedRecord
from ..kafka.reader import Reader, read_range
from ..kafka.settings import KafkaSettings

log = logging.getLogger("firstlight")


class AwardTopic:
    """Always read from its oldest record. One that cannot be used is skipped, with a warning that names its offset."""

    def __init__(self, topic: str, kafka: KafkaSettings, reading: ReadSettings) -> None:
        self._clients = Clients(kafka)
        cluster = Cluster(self._clients)
        partitions = cluster.partitions([topic])
        self._starts, self._ends = cluster.oldest(partitions), cluster.ends(partitions)
        self._reader: Reader | None = None
        self._reading = reading

    def read_to_end(self) -> list[Awards]:
        return [
            awards for batch in read_range(self._clients, self._starts, self._ends) for awards in self._decode(batch)
        ]

    def follow(self) -> None:
        self._reader = Reader(self._clients)
        self._reader.assign(self._ends)

    def poll(self) -> list[Awards]:
        return self._decode(self._reader.read(0)) if self._reader else []

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _decode(self, batch: RecordBatch) -> list[Awards]:
        if not batch.values:
            return []
        awards, rejects = decode_awards(batch.values, self._reading)
        for row, reason in rejects:
            where = RejectedRecord(batch.messages[row], reason).row()
            log.warning("skipped the award at %(source)s offset %(offset)s: %(reason)s", where)
        return [awards] if len(awards.item) else []
