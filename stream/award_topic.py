"""Awards as the JSON values of a Kafka topic."""

import logging
from collections import defaultdict

import numpy as np

from ..state.errors import FirstlightError
from ..state.events import EARLIEST_NS, LATEST_NS, Awards
from .kafka.clients import Clients
from .kafka.cluster import Cluster
from .kafka.decoding import Reject
from .kafka.reader import Batch, Reader, read_range
from .kafka.settings import KafkaSettings
from .reading.awards import _AwardColumns
from .reading.batch import Faults, Role, series
from .reading.ids import read_ids
from .reading.objects import FieldReader, find_fields, sample_objects, within_limits
from .reading.settings import ReadSettings
from .reading.times import TimeReader

log = logging.getLogger("firstlight")


class AwardTopic:
    """Always read from its oldest record. One that cannot be used is skipped, with a warning that names its offset."""

    def __init__(self, topic: str, kafka: KafkaSettings, reading: ReadSettings) -> None:
        self._clients = Clients(kafka)
        cluster = Cluster(self._clients)
        partitions = cluster.partitions([topic])
        self._starts, self._ends = cluster.oldest(partitions), cluster.ends(partitions)
        self._reader: Reader | None = None
        self._wanted = _AwardColumns({"item": reading.item, "time": reading.time}, optional=("time",))
        self._times = TimeReader(reading, any_date=True)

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

    def _decode(self, batch: Batch) -> list[Awards]:
        # Each record has a mapping of its own: some may be dated and others not, and they may have several authors.
        rows_by_mapping: dict[tuple[tuple[Role, str], ...], list[int]] = defaultdict(list)
        for row, value in enumerate(within_limits(batch.values, Faults(len(batch.values)))):
            try:
                rows_by_mapping[tuple(find_fields(sample_objects([value]), self._wanted).items())].append(row)
            except FirstlightError:
                _skip(Reject(batch.messages[row], "not a JSON object with one item and at most one date"))

        parts = []
        for mapping, rows in rows_by_mapping.items():
            faults = Faults(len(rows))
            columns = FieldReader(dict(mapping)).columns([batch.values[row] for row in rows], faults)
            items, times_ns = read_ids(columns["item"], "item", faults), np.full(len(rows), EARLIEST_NS)
            if "time" in columns:
                dates = series(columns["time"])
                dated = np.flatnonzero(dates.is_not_null().to_numpy())
                unread = Faults(len(dated))
                try:
                    times_ns[dated] = self._times.read(dates.gather(dated), LATEST_NS // 2, unread)
                except FirstlightError as error:
                    unread.add(np.arange(len(dated)), str(error))
                faults.include(dated, unread)
            faulty = np.flatnonzero(faults.mask())
            for place, reason in zip(faulty, faults.reasons(faulty), strict=True):
                _skip(Reject(batch.messages[rows[place]], reason))
            parts.append(Awards(items.take(~faults.mask()), times_ns[~faults.mask()]))
        return parts


def _skip(reject: Reject) -> None:
    log.warning("skipped the award at %(source)s offset %(offset)s: %(reason)s", reject.row())
