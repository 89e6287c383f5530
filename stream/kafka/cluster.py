"""Questions to the brokers: which partitions there are, and where they begin and end."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple, TypeAlias

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]

from ...state.errors import FirstlightError
from .clients import Clients

_GROUP_S = 3.0  # how long the start waits to hear who is in the consumer group
_NEW_TOPIC_S = 2.0  # for how long a topic that was just created may still be unknown or without a leader


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


Offsets: TypeAlias = dict[Partition, int]


class Unanswered(FirstlightError):
    """The brokers could not be reached, or would not say."""


def topic_partitions(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


class Cluster:
    """Each call waits for at most `timeout_s`. Asking about a topic creates it only with `may_create_topics`."""

    def __init__(self, clients: Clients, may_create_topics: bool = False) -> None:
        self._clients = clients
        self._opened = ExitStack()
        self._admin = self._opened.enter_context(clients.admin(may_create_topics))
        self._has_controller = False
        self.timeout_s = clients.timeout_s

    def partitions(self, topics: Collection[str]) -> list[Partition]:
        return [Partition(topic, number) for topic in topics for number in self._numbers(topic)]

    def topic_ids(self, topics: Collection[str]) -> dict[str, str]:
        """What tells a topic from an earlier one of the same name. Empty if the cluster keeps no ids."""
        if not self._has_controller:
            return {}
        with self._asking():
            answers = self._admin.describe_topics(TopicCollection(list(topics)), request_timeout=self.timeout_s)
            return {topic: str(answer.result().topic_id) for topic, answer in answers.items()}

    def oldest(self, partitions: Collection[Partition]) -> Offsets:
        return self._offsets(partitions, OffsetSpec.earliest())

    def ends(self, partitions: Collection[Partition], committed: bool = True) -> Offsets:
        """The offset after the last record. If `committed`, an open transaction and all after it are left out."""
        return self._offsets(partitions, OffsetSpec.latest(), committed)

    def at_time(self, partitions: Collection[Partition], time_ns: int) -> Offsets:
        """The first record stamped at or after a time, or the end."""
        ends = self.ends(partitions)  # asked first, so that a record arriving meanwhile is not passed over
        found = self._offsets(partitions, OffsetSpec.for_timestamp(max(0, -(-time_ns // 10**6))))
        return {partition: offset if offset >= 0 else ends[partition] for partition, offset in found.items()}

    def is_compacted(self, topic: str) -> bool:
        """True also if we are not allowed to know."""
        if not self._has_controller:
            return False
        resource = ConfigResource(ResourceType.TOPIC, topic)
        answer = self._admin.describe_configs([resource], request_timeout=self.timeout_s)[resource]
        if (failure := answer.exception()) and failure.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            return True
        with self._asking():
            return "compact" in answer.result()["cleanup.policy"].value

    def refuse_group_in_use(self, group: str) -> None:
        """Committing to another program's group would move its offsets whenever it is down."""
        if self._has_controller:
            answer = self._admin.describe_consumer_groups([group], request_timeout=min(self.timeout_s, _GROUP_S))[group]
            with suppress(KafkaException):  # the group is only for display, so the run need not see it
                if answer.result().members:
                    raise FirstlightError(_in_use(group))

    def commit(self, group: str, offsets: Offsets) -> None:
        request = [ConsumerGroupTopicPartitions(group, topic_partitions(offsets))]
        with self._asking():
            answer = self._admin.alter_consumer_group_offsets(request, request_timeout=self.timeout_s)[group]
            if failure := answer.exception():
                errors = [failure.args[0]]
            else:
                errors = [partition.error for partition in answer.result().topic_partitions]
            for error in filter(None, errors):
                raise (
                    Unanswered(_in_use(group))
                    if error.code() == KafkaError.UNKNOWN_MEMBER_ID
                    else KafkaException(error)
                )

    def close(self) -> None:
        """For an owner that lasts until a garbage collection, as all that a dataflow holds does."""
        self._opened.close()

    def _numbers(self, topic: str) -> list[int]:
        deadline = time.monotonic() + _NEW_TOPIC_S
        while True:
            with self._asking():
                metadata = self._admin.list_topics(topic, timeout=self.timeout_s)
            self._has_controller = metadata.controller_id in metadata.brokers
            found = metadata.topics[topic]
            if not found.error:
                return sorted(found.partitions)
            if time.monotonic() > deadline:
                missing = found.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART
                problem = "there is no such topic" if missing else found.error.str()
                raise Unanswered(f"topic {topic!r} at {self._clients.brokers}: {problem}")
            time.sleep(0.1)

    def _offsets(self, partitions: Collection[Partition], which: OffsetSpec, committed: bool = True) -> Offsets:
        if not partitions:
            return {}
        request = {TopicPartition(*partition): which for partition in partitions}
        isolation = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        deadline = time.monotonic() + self.timeout_s
        while True:
            answers = self._admin.list_offsets(request, isolation_level=isolation, request_timeout=self.timeout_s)
            # A partition that is changing leader refuses at once, and answers a moment later.
            if time.monotonic() > deadline or not any(answer.exception() for answer in answers.values()):
                with self._asking():
                    return {Partition(at.topic, at.partition): each.result().offset for at, each in answers.items()}
            time.sleep(0.1)
            self.partitions({each.topic for each in partitions})  # or it would ask with the old leader's epoch again

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            error = failure.args[0]
            self._admin.poll(0)  # delivers the connection errors
            silent = error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT)
            cause = (silent and self._clients.last_error) or self._clients.masked(error.str())
            what = "a refusal" if error.name().endswith("AUTHORIZATION_FAILED") else "no answer"
            raise Unanswered(f"{what} from Kafka at {self._clients.brokers}: {cause}") from None
        self._admin.poll(0)


def _in_use(group: str) -> str:
    return f"the consumer group {group!r} is in use by another program; give this run its own with --group"
