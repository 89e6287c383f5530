"""Writes to a topic and learns what became of each record."""

from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from ...state.errors import FirstlightError
from .clients import Clients
from .cluster import Cluster

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


class Writer:
    """Never blocks for longer than it is told to. An outage is waited out; a refusal of the topic raises."""

    def __init__(self, clients: Clients, topic: str, defaults: Mapping[str, Any]) -> None:
        Cluster(clients, may_create_topics=True).partitions([topic])
        self.topic = topic
        self._clients = clients
        self.producer = clients.producer(defaults)

    def write(self, value: bytes, settled: Callable[[str | None], None], **fields: Any) -> bool:
        """False if the queue is full. `settled` is called from `flush`, with None or why the record was refused."""
        try:
            self.producer.produce(
                self.topic, value, on_delivery=lambda error, _: settled(self.refusal(error)), **fields
            )
        except BufferError:
            return False
        except KafkaException as error:
            settled(self.refusal(error.args[0]))
        return True

    def flush(self, wait_s: float) -> int:
        """Returns how many records are still unconfirmed."""
        try:
            unconfirmed: int = self.producer.flush(wait_s)
        except KafkaException as error:
            raise self.failure(error.args[0]) from None
        return unconfirmed

    def refusal(self, error: KafkaError | None) -> str | None:
        """Why this one record will never be taken. Any other error would befall the next record too."""
        if error is not None and error.code() not in _TOO_LARGE:
            raise self.failure(error)
        return None if error is None else str(error.str())

    def failure(self, error: KafkaError) -> FirstlightError:
        return FirstlightError(f"cannot write to topic {self.topic!r}: {self._clients.masked(error.str())}")
