"""Kafka for tests. Import `kafka` and `real_kafka` into a conftest.py to use them."""

import atexit
import functools
import os
import shutil
import tempfile
import uuid
from pathlib import Path

import orjson
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from scripts.kafka import Broker, missing_tool


class Cluster:
    """A real broker, or librdkafka's mock, whose topics all have four partitions."""

    def __init__(self, broker=None):
        self.broker = broker
        if broker:
            self.address = broker.address
        else:
            self._mock = Producer({"test.mock.num.brokers": 1, "log_level": 0})
            (node,) = self._mock.list_topics(timeout=30).brokers.values()
            self.address = f"{node.host}:{node.port}"

    def topic(self, partitions=1, **config):
        """The name of a new, empty topic."""
        name = f"topic-{uuid.uuid4().hex[:12]}"
        if self.broker:
            self.broker.create_topic(name, partitions, **config)
        else:
            self._mock.list_topics(name, timeout=30)
        return name

    def producer(self, **config):
        return Producer({"bootstrap.servers": self.address, "enable.idempotence": True, "log_level": 0} | config)

    def send(self, topic, values, partition=0, **fields):
        """Sends bytes and None as they are and anything else as JSON. `partition` may be a function giving one."""
        producer, errors = self.producer(**{"queue.buffering.max.messages": 0, "compression.type": "lz4"}), []
        for value in values:
            producer.produce(
                topic,
                value if value is None or isinstance(value, bytes) else orjson.dumps(value),
                partition=partition() if callable(partition) else partition,
                on_delivery=lambda error, _: error and errors.append(error),
                **fields,
            )
        assert producer.flush(60) == 0
        assert not errors

    def read(self, topic):
        """Every message that the topic holds."""
        config = {"bootstrap.servers": self.address, "group.id": "tests", "fetch.wait.max.ms": 10}
        consumer = Consumer(config | {"enable.partition.eof": True, "enable.auto.commit": False, "log_level": 0})
        unfinished = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, partition, -2) for partition in unfinished])
        messages = []
        while unfinished:
            message = consumer.poll(30)
            if message.error():
                unfinished.discard(message.partition())
            else:
                messages.append(message)
        consumer.close()
        return messages


@functools.cache  # a fixture imported into several folders would otherwise start a broker for each
def _cluster():
    if tool := missing_tool():
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(f"CI must test against a real Kafka broker, and {tool} is not installed")
        return Cluster()
    broker = Broker(Path(tempfile.mkdtemp(prefix="firstlight-kafka-")), tls=bool(shutil.which("openssl")))
    atexit.register(shutil.rmtree, broker.folder)
    broker.start()
    atexit.register(broker.__exit__)
    return Cluster(broker)


@pytest.fixture
def kafka():
    """A real broker if Java is installed, and otherwise the mock."""
    return _cluster()


@pytest.fixture
def real_kafka(request):
    if not _cluster().broker:
        pytest.skip(f"{request.node.name} needs a real Kafka broker, and {missing_tool()} is not installed")
    return _cluster()
