"""Reads are bounded by bytes, however well the values compress."""

import re
import subprocess
import sys

import orjson
import pytest

from firstlight.stream.kafka.clients import Clients
from firstlight.stream.kafka.cluster import Partition
from firstlight.stream.kafka.reader import Reader
from firstlight.stream.kafka.settings import KafkaSettings
from tests.live.support import event


def peak_mb(*arguments):
    """By the process's own account: the peak that `wait4` gives is never below that of its parent."""
    script = """if True:
        from firstlight.cli.main import main
        try:
            main()
        finally:
            print(open("/proc/self/status").read())"""
    printed = subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], text=True)
    return int(re.search(r"VmHWM:\s+(\d+) kB", printed)[1]) >> 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
def test_values_that_unpack_to_gigabytes_take_under_one(real_site, tmp_path):
    producer, note = real_site.kafka.producer(**{"compression.type": "zstd"}), "x" * 900_000
    values = [orjson.dumps(event("u", "a", note=note)), orjson.dumps({"note": note})]
    for n in range(1500):
        producer.produce(real_site.topic, values[n % 2], partition=0)
        if n % 50 == 49:
            assert producer.flush(60) == 0
    real_site.run(start="latest")  # compiles the kernels, which takes memory of its own
    topic = ["--brokers", real_site.kafka.address, "--topic", real_site.topic, "--out", real_site.out]
    for command in (["run", "--state", tmp_path / "large", "--stop-at-end"], ["replay"]):
        assert peak_mb(*command, *topic) < 1000
        summary = orjson.loads((real_site.out / "summary.json").read_bytes())
        assert (summary["events"], summary["rejected"]) == (750, 750)
    assert peak_mb("check", *topic[:4]) < 1000


def test_a_long_backlog_of_small_values_is_fetched_in_bulk_with_nothing_lost(real_site, monkeypatch):
    monkeypatch.setattr("firstlight.stream.kafka.reader._BACKLOG", (1, 1000))
    values = [b"%d" % n for n in range(30_000)]
    real_site.send(values)
    clients, sizes = Clients(KafkaSettings(brokers=real_site.kafka.address)), []
    make = clients.consumer
    monkeypatch.setattr(clients, "consumer", lambda *settings: sizes.append(settings[-1]) or make(*settings))
    reader, read = Reader(clients), []
    reader.assign({Partition(real_site.topic, 0): 0})
    while not reader.idle:
        read += reader.read(0.005).values
    reader.read(0)
    reader.close()
    assert (read, sizes) == (values, [False, True, False])
