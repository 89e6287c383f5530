"""Records that Kafka loses without moving the start of a partition: to truncation and to compaction."""

import itertools
import os
import signal
import time
from unittest import mock

import orjson
import polars as pl
import pytest

from firstlight.state.errors import FirstlightError
from scripts.kafka import Broker
from tests.live.broker import Cluster
from tests.live.support import T0, Site, event, firstlight, until

STAMP_MS = T0 * 1000


def test_a_partition_that_was_truncated_and_has_grown_back(real_kafka, tmp_path):
    def send(prefix, count):
        site.send([event(f"{prefix}{n}", "a") for n in range(count)], timestamp=STAMP_MS)  # so only epochs differ

    with Broker(tmp_path / "broker") as broker:
        site = Site(Cluster(broker), tmp_path, partitions=1)
        send("kept", 5)
        (log,) = (broker.folder / "data" / f"{site.topic}-0").glob("*.log")
        size = log.stat().st_size
        send("cut", 10)
        site.run()
        stop = r"offset 15, but was since truncated.*--accept-gaps"
        with pytest.raises(FirstlightError, match=stop), site.running() as status:
            with mock.patch.object(status.reading, "take", lambda report: time.sleep(0.01)):  # as if it were busy
                broker.stop(signal.SIGKILL)
                os.truncate(log, size)
                broker.start()
                send("new", 15)
            until(status.ended.done)
        with pytest.raises(FirstlightError, match=stop):
            site.run()
        assert site.run(accept_gaps=True)["links"] == 30


@pytest.fixture
def compacted(real_site):
    config = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    real_site.topic = real_site.kafka.topic(1, **config)
    return real_site


def compact(site, until_fewer_than):
    """Closes the open segment with tombstones, until the broker has removed some of the records."""
    keys = itertools.count()

    def is_done():
        site.send([None], key=str(next(keys)))
        return sum(message.value() is not None for message in site.kafka.read(site.topic)) < until_fewer_than

    until(is_done)


def test_compaction_that_cost_links_stops_a_run_and_a_replay(compacted):
    site = compacted
    site.send([event("u", "first")], key="u")
    site.run()
    site.send([event("u", f"item-{n}") for n in range(10)], key="u")
    compact(site, 2)
    with pytest.raises(FirstlightError, match=r"has lost 9 of the offsets 1 to .* compaction.*--accept-gaps"):
        site.run()
    assert site.run(accept_gaps=True)["events"] == 2
    replay = ["replay", "--brokers", site.kafka.address, "--topic", site.topic, "--out", site.out]
    assert "to compaction" in firstlight(*replay).output
    assert firstlight(*replay, "--accept-gaps").exit_code == 0


def test_compaction_takes_only_repeats_from_what_publish_sent(compacted, tmp_path):
    site, log = compacted, tmp_path / "log.csv"
    pl.DataFrame([event("u", f"item-{n}", T0 + n) for n in range(10)] * 2).write_csv(log)
    assert firstlight("publish", log, "--brokers", site.kafka.address, "--topic", site.topic).exit_code == 0
    compact(site, 20)
    assert site.run()["links"] == 10


def test_transactions_on_a_compacted_topic_are_no_gap(real_site):
    real_site.topic = real_site.kafka.topic(1, **{"cleanup.policy": "compact"})
    producer = real_site.kafka.producer(**{"transactional.id": real_site.topic})
    producer.init_transactions(60)
    for turn, (count, commits) in enumerate([(1, True), (100, False), (1, True), (2, True)]):
        producer.begin_transaction()
        for n in range(count):
            producer.produce(real_site.topic, orjson.dumps(event(f"u{turn}-{n}", "a")), f"{turn}-{n}")
        producer.flush(30)
        (producer.commit_transaction if commits else producer.abort_transaction)(30)
    until(lambda: len(real_site.kafka.read(real_site.topic)) == 4)
    assert real_site.run()["events"] == 4
