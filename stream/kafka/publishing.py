"""Sends events to a topic as JSON."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl
from confluent_kafka import KafkaError, KafkaException

from ...state.links.events import Events
from .clients import Clients
from .writer import Writer

_BURST_S = 0.005
_BURST_EVENTS = 20_000


def event_table(events: Events) -> pl.DataFrame:
    columns = {
        "user": events.user.to_series(),
        "item": events.item.to_series(),
        "timestamp": pl.Series(events.time_ns).cast(pl.Datetime("ns")),
    }
    if events.rating is not None:
        columns["rating"] = pl.Series(events.rating).fill_nan(None)
    if events.removed is not None:
        columns["type"] = pl.Series(["like", "unlike"]).gather(events.removed.astype(np.uint8))
    return pl.DataFrame(columns)


class Publisher:
    """Any record that the broker does not take is an error.

    A record's key is its value, so that compaction, which keeps one record of each key, removes only exact repeats.
    """

    def __init__(self, clients: Clients, topic: str, rate: float | None) -> None:
        # One callback for failures alone: a callback for each record would halve the speed.
        reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: self._fail(error)}
        batching = {"linger.ms": 5, "compression.type": "lz4", "message.timeout.ms": int(1000 * clients.timeout_s) + 10}
        self._writer = Writer(clients, topic, reports | batching)
        self._rate = rate
        self._burst = _BURST_EVENTS if rate is None else max(1, min(_BURST_EVENTS, int(rate * _BURST_S)))
        self._due = 0.0
        self.sent = 0

    def send(self, table: pl.DataFrame) -> Iterator[None]:
        """Sends the rows of an `event_table` in order, yielding after each burst."""
        producer, topic = self._writer.producer, self._writer.topic
        time_text = pl.col("timestamp").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        for part in table.iter_slices(_BURST_EVENTS):
            values = part.with_columns(time_text).to_struct().struct.json_encode().to_list()
            for start in range(0, len(values), self._burst):
                burst = values[start : start + self._burst]
                self._pace(len(burst))
                for value in burst:
                    while True:
                        try:
                            producer.produce(topic, value, key=value)
                            break
                        except BufferError:
                            producer.poll(0.01)
                        except KafkaException as error:
                            self._fail(error.args[0])
                producer.poll(0)
                self.sent += len(burst)
                yield

    def finish(self) -> None:
        """Returns once the broker has everything."""
        while self._writer.flush(0.2):
            pass

    def _pace(self, events: int) -> None:
        if self._rate:
            now = time.monotonic()
            self._due = max(self._due, now - 1) if self._due else now  # at most a second is made up after a delay
            time.sleep(max(0.0, self._due - now))
            self._due += events / self._rate

    def _fail(self, error: KafkaError) -> None:
        raise self._writer.failure(error)
