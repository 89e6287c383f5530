"""What the live cases and tests share: a running engine, topics filled from tables, and planted triggers."""

import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import polars as pl
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from firstlight.stream.kafka.clients import Clients
from firstlight.stream.kafka.cluster import Cluster
from firstlight.stream.kafka.settings import KafkaSettings
from scripts.kafka import Broker

from .clusters import Hosts
from .harness import FIRSTLIGHT, Timing, wait_for
from .logs import SPAN_S

LIVE = "Caught up"
RATE = 50_000


class Run:
    """A `firstlight run` process, with its log."""

    def __init__(self, brokers: str, topic: str, state: Path, *flags: object, prefix: Sequence[str] = (), **popen):
        command = [*prefix, FIRSTLIGHT, "run", "--brokers", brokers, "--topic", topic, "--state", state, *flags]
        self.started_at = time.perf_counter()
        self.process = subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, **popen)
        self._lines: list[tuple[float, str]] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    @property
    def log(self) -> str:
        return "".join(line for _, line in self._lines)

    def wait_for(self, words: str, timeout_s: float = 300) -> float:
        """When these words were first logged, by `time.perf_counter`."""
        deadline = time.monotonic() + timeout_s
        while True:
            over = not self._reader.is_alive() or time.monotonic() > deadline
            for at, line in list(self._lines):
                if words in line:
                    return at
            if over:
                raise RuntimeError(f"the run did not log {words!r}:\n{self.log}")
            time.sleep(0.005)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.wait()

    def wait(self) -> int:
        self.process.wait(300)
        self._reader.join()
        return self.process.returncode

    def _read(self) -> None:
        with self.process.stderr as lines:
            for line in lines:
                self._lines.append((time.perf_counter(), line))


class ClusterRun:
    """A `Run` on each host, with `state_of` as its own folder. One host is a plain run."""

    def __init__(self, hosts: Hosts, brokers: str, topic: str, state: Path, *flags: object, **popen) -> None:
        flags += tuple(hosts.flags if hosts.prefixes[1:] else ())
        self.runs = [
            Run(brokers, topic, state_of(state, number), *flags, "--process-id", number, prefix=prefix, **popen)
            for number, prefix in enumerate(hosts.prefixes)
        ]

    def __enter__(self) -> "ClusterRun":
        return self

    def __exit__(self, *_: object) -> None:
        for run in self.runs:
            run.stop(signal.SIGKILL)

    @property
    def log(self) -> str:
        return "".join(f"Process {number}:\n{run.log}" for number, run in enumerate(self.runs))

    def wait_for(self, words: str, timeout_s: float = 300) -> float:
        return self.runs[0].wait_for(words, timeout_s)

    def wait(self) -> list[int]:
        return [run.wait() for run in self.runs]

    def stop(self) -> list[int]:
        self.runs[0].process.terminate()
        return self.wait()


class Ended(NamedTuple):
    timings: list[Timing]
    figures: str
    """The totals that it logged."""


def until_live(hosts: Hosts, brokers: str, topic: str, state: Path) -> Ended:
    """Times each process of a run that is stopped as soon as it has caught up."""
    with ClusterRun(hosts, brokers, topic, state, "--no-stdout") as cluster:
        cluster.wait_for(LIVE, timeout_s=3600)
        cluster.runs[0].process.terminate()
        timings = [wait_for(run.process, run.started_at) for run in cluster.runs]
        if any(cluster.wait()):
            raise RuntimeError(f"the cluster failed:\n{cluster.log}")
        return Ended(timings, cluster.log.partition("Stopped with a checkpoint: ")[2].splitlines()[0])


def state_of(state: Path, process: int) -> Path:
    return state.with_name(f"{state.name}-{process}") if process else state


def hand_over_shares(state: Path, processes: int) -> None:
    """As an operator does before shrinking a cluster: moves the leaving processes' shares to the last that stays."""
    for share in state.parent.glob(f"{state.name}-*/shares/*"):
        if int(share.parent.parent.name.rpartition("-")[2]) >= processes:
            (shares := state_of(state, processes - 1) / "shares").mkdir(parents=True, exist_ok=True)
            shutil.copytree(share, shares / share.name, dirs_exist_ok=True)
            shutil.rmtree(share)


def fill(brokers: str, topic: str, table: pl.DataFrame, partitions: int, seed: int = 0) -> None:
    """Sends each row as JSON to a partition chosen at random."""
    rng, failures = np.random.default_rng(seed), []
    reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
    producer = Producer({"bootstrap.servers": brokers, "retries": 0, "log_level": 0} | reports)
    producer.list_topics(topic, timeout=60)
    for part in table.iter_slices(90_000):
        values = part.to_struct().struct.json_encode().to_list()
        for value, partition in zip(values, rng.integers(partitions, size=len(part)).tolist(), strict=True):
            producer.produce(topic, value, None, partition)
        if producer.flush(120) or failures:
            raise RuntimeError(f"could not fill {topic}: {failures[:1]}")


def later_load(history: pl.LazyFrame, seconds: float, path: Path) -> Path:
    """A log of new links to the history's items, which leaves its early adopters as they are."""
    events = int(RATE * (seconds + 10))
    total = history.select(pl.len()).collect().item()
    sample = history.gather_every(max(1, total // events)).collect().sample(events, with_replacement=True, seed=0)
    newcomer = pl.format("later-{}", pl.int_range(pl.len()) % 100_003)
    sample.with_columns(user=newcomer, timestamp=pl.col("timestamp").sort() + SPAN_S).write_parquet(path)
    return path


def trigger_latencies_ms(broker: Broker, load: Path, users: Iterable[str], seconds: float) -> np.ndarray:
    """From sending an event to `events` until its alert is read from `alerts`, under a load of `RATE` events a second.

    A trigger is an alerting user's link to an item never seen before, which raises a pick. One is sent every 20 ms.
    """
    users, count = list(users), int(50 * seconds)
    client = {"bootstrap.servers": broker.address, "log_level": 0}
    producer = Producer(client | {"linger.ms": 0})
    consumer = Consumer(client | {"group.id": "latency", "enable.auto.commit": False})
    consumer.assign([TopicPartition("alerts", 0, OFFSET_BEGINNING)])
    publish = [FIRSTLIGHT, "publish", load, "--brokers", broker.address, "--topic", "events", "--rate", RATE]
    cluster = Cluster(Clients(KafkaSettings(brokers=broker.address)))
    sent: dict[str, float] = {}
    waiting: dict[str, str] = {}  # the user of each trigger that has raised no alert yet
    latencies = []
    with subprocess.Popen(list(map(str, publish)), stdout=subprocess.DEVNULL) as publisher:
        try:
            first = _records(cluster)
            while _records(cluster) < first + RATE and publisher.poll() is None:
                time.sleep(0.05)
            began_at, first = time.perf_counter(), _records(cluster)
            while waiting or len(sent) < count:
                now = time.perf_counter()
                if len(sent) < count and now >= began_at + len(sent) / 50:
                    event = {"user": users[len(sent) % len(users)], "item": f"trigger-{len(sent)}"}
                    sent[event["item"]], waiting[event["item"]] = now, event["user"]
                    producer.produce("events", orjson.dumps(event | {"timestamp": int(time.time()), "rating": 5}))
                alert = orjson.loads(message.value()) if (message := consumer.poll(0.002)) else {}
                if waiting.pop(alert.get("item"), None):
                    latencies.append(time.perf_counter() - sent[alert["item"]])
                elif sent and (alert.get("kind"), alert.get("status")) == ("discoverer", "resolved"):
                    # Triggers never grow, so they can wear a user's evidence down.
                    users = [user for user in users if user != alert["user"]]
                    waiting = {item: user for item, user in waiting.items() if user != alert["user"]}
                if now > began_at + seconds + 60:
                    raise RuntimeError(f"only {len(latencies)} of {count} triggers raised an alert")
            if (rate := (_records(cluster) - first) / (time.perf_counter() - began_at)) < 0.97 * RATE:
                raise RuntimeError(f"the load reached only {rate:,.0f} events a second")
        finally:
            publisher.kill()
            consumer.close()
    return 1000 * np.array(latencies)


def alerting_users(alerts: Path) -> list[str]:
    last = {each["user"]: each for each in map(orjson.loads, alerts.open("rb")) if each["kind"] == "discoverer"}
    return [user for user, alert in last.items() if alert["status"] == "firing"]


def _records(cluster: Cluster) -> int:
    return sum(cluster.ends(cluster.partitions(["events"])).values())
