"""What catching up is compared with. Each prints the records a second that it reached, start-up left out.

python -m benchmarks.live_baselines bare|bytewax BROKERS TOPIC RECORDS
"""

import gc
import sys
import time

import orjson
from confluent_kafka import Consumer, TopicPartition

from firstlight.stream.kafka.clients import CONSUMER_DEFAULTS
from firstlight.stream.kafka.reader import BATCH_RECORDS


def bare(brokers: str, topic: str, records: int) -> float:
    """Only takes each value. It has firstlight's fetch settings and batch size: librdkafka's own are slower."""
    gc.disable()
    consumer = Consumer(CONSUMER_DEFAULTS | {"bootstrap.servers": brokers, "group.id": "bare", "log_level": 0})
    partitions = consumer.list_topics(topic, timeout=30).topics[topic].partitions
    began_at, taken = time.perf_counter(), 0
    consumer.assign([TopicPartition(topic, partition, 0) for partition in partitions])
    while taken < records:
        taken += len([message.value() for message in consumer.consume(BATCH_RECORDS, 0.005)])
    return taken / (time.perf_counter() - began_at)


def bytewax(brokers: str, topic: str, records: int) -> float:
    """The stock source and one item an event. It only counts links by item and by user, and has no recovery."""
    import bytewax.operators as op
    from bytewax.connectors.kafka import KafkaSource
    from bytewax.dataflow import Dataflow
    from bytewax.testing import TestingSink, run_main

    def count(seen: int | None, event: dict) -> tuple[int, dict]:
        return (seen or 0) + 1, event

    times: list[float] = []
    flow = Dataflow("plain")
    source = KafkaSource([brokers], [topic], tail=False, add_config={"fetch.queue.backoff.ms": "5", "log_level": "0"})
    events = op.map("decode", op.input("read", flow, source), lambda message: orjson.loads(message.value))
    by_item = op.stateful_map("degree", op.key_on("by_item", events, lambda event: event["item"]), count)
    by_user = op.stateful_map("links", op.map("by_user", by_item, lambda pair: (pair[1]["user"], pair[1])), count)
    op.output("done", op.map("stamp", by_user, lambda _: time.perf_counter()), TestingSink(times))
    run_main(flow)
    assert len(times) == records
    return records / (times[-1] - times[0])


if __name__ == "__main__":
    name, brokers, topic, records = sys.argv[1:]
    print({"bare": bare, "bytewax": bytewax}[name](brokers, topic, int(records)))
