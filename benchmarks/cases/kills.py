"""SIGKILL of any process at random moments, changes of the cluster's size and a broker restart.

Beside them, one process is left alone.
"""

import random
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import orjson
import polars as pl
from confluent_kafka import Consumer, TopicPartition

from firstlight.stream.storage.manifest import read_manifest
from scripts.kafka import Broker

from ..harness import FIRSTLIGHT, Bench, Figure, measure
from ..live_network import LOOPBACK, Network, networks
from ..live_rig import LIVE, ClusterRun, fill, hand_over_shares
from ..logs import SHAPES, generate

_PARTITIONS = 6
_OFTEN = "--checkpoint-every", "100ms"
_SIZES = 2, 2, 2, 3, 3, 1, 1, 1, 4, 4  # processes, from one kill to the next


def run(bench: Bench) -> Iterator[Figure]:
    log = generate(SHAPES["delicious"].scaled(0.05), planted=50)
    log, kills = with_repeats(with_unlikes(log)), max(3, round(30 * bench.scale))
    for seed, network in enumerate(networks()):
        (folder := bench.scratch / f"trial{seed}").mkdir()
        with Broker(folder / "broker", host=network.broker_host) as broker:
            for figure in trial(
                broker, log, folder, [_SIZES[kill % len(_SIZES)] for kill in range(kills)], network, seed
            ):
                yield replace(figure, name=f"{figure.name}, {network.name}")


def with_unlikes(log: pl.DataFrame) -> pl.DataFrame:
    """A fifth of the events are undone an hour later, and half of those are done again after another."""
    undone = log.filter(~pl.col("user").str.starts_with("planted")).sample(fraction=0.2, seed=1, shuffle=True)
    parts = (log, "like", 0), (undone, "unlike", 3600), (undone.gather_every(2), "like", 7200)
    later = [rows.with_columns(pl.col("timestamp") + delay, action=pl.lit(action)) for rows, action, delay in parts]
    return pl.concat(later).sort("timestamp", maintain_order=True)


def with_repeats(log: pl.DataFrame) -> pl.DataFrame:
    """A tenth of the events come again, somewhat later."""
    rows = log.with_row_index()
    again = rows.sample(fraction=0.1, seed=0).with_columns(pl.col("index") + len(log) // 20)
    return pl.concat([rows, again]).sort("index", maintain_order=True).drop("index")


def trial(
    broker: Broker, log: pl.DataFrame, folder: Path, sizes: Sequence[int], network: Network = LOOPBACK, seed: int = 0
) -> Iterator[Figure]:
    """Kills one process of a cluster of each size. Leaves the last one's output in `folder / "killed-out"`."""
    rng, kills = random.Random(seed), len(sizes)
    events, alerts = f"{folder.name}-events", f"{folder.name}-alerts"
    broker.create_topic(events, _PARTITIONS)
    broker.create_topic(alerts)

    def start(name: str, size: int, *flags: object) -> ClusterRun:
        flags += "--alerts-file", folder / f"{name}.jsonl", "--out", folder / f"{name}-out", "--group", name
        hand_over_shares(folder / name, size)
        return ClusterRun(network.hosts(size), broker.address, events, folder / name, *_OFTEN, *flags)

    in_checkpoint, victims = 0, Counter()
    with start("calm", 1) as calm:
        calm.wait_for(LIVE)
        for kill, (size, share) in enumerate(zip(sizes, log.iter_slices(-(-len(log) // kills)), strict=True)):
            with start("killed", size, "--alerts-topic", alerts) as cluster:
                early, late = share.head(len(share) // 2), share.slice(len(share) // 2)
                fill(broker.address, events, early, _PARTITIONS, rng.randrange(2**32))
                # Of every three kills, one comes while starting, one in a checkpoint, and one while live.
                cluster.wait_for(LIVE if kill % 3 else "Restoring" if kill else "Following")
                if kill == kills // 2:
                    broker.stop(signal.SIGKILL)
                    broker.start()
                with ThreadPoolExecutor(1) as sender:
                    sending = sender.submit(_trickle, broker.address, events, late, rng.randrange(2**32))
                    time.sleep(rng.uniform(0, 0.6))
                    if kill % 3 == 1:
                        _freeze_in_checkpoint(cluster, folder / "killed")
                    victims[victim := rng.randrange(size)] += 1
                    if cluster.runs[victim].stop(signal.SIGKILL) != -signal.SIGKILL:
                        raise RuntimeError(f"the process had ended by itself:\n{cluster.log}")
                    _signal_all(cluster, signal.SIGCONT)
                    if kill:  # before they have met, the others would wait for it to start
                        cluster.wait()
                    sending.result()
            in_checkpoint += _has_uncommitted_segment(folder / "killed")
        with start("killed", sizes[0], "--alerts-topic", alerts, "--stop-at-end") as cluster:
            cluster.wait_for("Written to")
        deadline = time.monotonic() + 60
        while _stored_events(folder / "calm") < len(log) and time.monotonic() < deadline:
            time.sleep(0.1)
        calm.stop()

    log.write_parquet(folder / "log.parquet")
    measure([FIRSTLIGHT, "replay", folder / "log.parquet", "--out", folder / "replay-out"])
    resizes = sum(before != after for before, after in pairwise([*sizes, sizes[0]]))
    detail = f"of {kills} kills, {kills - victims[0]} not of process 0, {resizes} followed by another size"
    yield Figure("Kills inside a checkpoint", in_checkpoint, "", at_least=1, detail=detail)
    for name, story in (("killed", "after the kills"), ("calm", "after the broker's restart alone")):
        wrong = _differences(folder / f"{name}-out", folder / "replay-out")
        yield Figure(f"Differences from a replay, {story}", wrong, "", at_most=0, detail=f"{len(log):,} events")
    yield from _alert_figures(folder, _read_topic(broker.address, alerts))


def _trickle(brokers: str, topic: str, table: pl.DataFrame, seed: int) -> None:
    for number, part in enumerate(table.iter_slices(-(-len(table) // 12))):
        fill(brokers, topic, part, _PARTITIONS, seed + number)
        time.sleep(0.08)


def _freeze_in_checkpoint(cluster: ClusterRun, state: Path) -> None:
    """Stops the processes between writing a segment and committing it, if that comes about soon."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        if _has_uncommitted_segment(state):
            _signal_all(cluster, signal.SIGSTOP)
            time.sleep(0.05)
            if _has_uncommitted_segment(state):
                return
            _signal_all(cluster, signal.SIGCONT)


def _signal_all(cluster: ClusterRun, how: signal.Signals) -> None:
    for run in cluster.runs:
        run.process.send_signal(how)


def _has_uncommitted_segment(state: Path) -> bool:
    """In the folder of any process."""
    numbers = [int(file.name[:10]) for file in state.parent.glob(f"{state.name}*/**/*.arrow*")]
    return max(numbers, default=0) >= read_manifest(state).next_file


def _stored_events(state: Path) -> int:
    return read_manifest(state).events


def _differences(out: Path, expected: Path) -> int:
    """Totals and users that are not the same."""
    ours, theirs = (orjson.loads((each / "summary.json").read_bytes()) for each in (out, expected))
    totals = ("events", "rejected", "links", "users", "items", "popular_items", "discoveries", "discoverers")
    wrong = sum(ours[name] != theirs[name] for name in (*totals, "threshold", "alert_threshold"))
    columns = ("user", "links", "discoveries", "surprisal", "discoverer", "growth_evidence", "graded_links")
    tables = (pl.read_ndjson(each / "users.jsonl", infer_schema_length=None) for each in (out, expected))
    ours, theirs = (set(table.select(columns).rows()) for table in tables)
    return wrong + len(ours ^ theirs)


def _alert_figures(folder: Path, on_topic: list[bytes]) -> Iterator[Figure]:
    lines, calm_lines = ((folder / f"{name}.jsonl").read_bytes().splitlines() for name in ("killed", "calm"))
    in_file = list(map(orjson.loads, lines))
    planted, calm_planted = (
        {alert["user"] for alert in map(orjson.loads, each) if alert["user"].startswith("planted")}
        for each in (lines, calm_lines)
    )
    statuses = defaultdict(list)
    for alert in in_file:
        if alert["kind"] == "discoverer":
            statuses[alert["user"]].append(alert["status"])
    out_of_turn = sum(each != (["firing", "resolved"] * len(each))[: len(each)] for each in statuses.values())
    payloads = Counter(orjson.loads(payload)["id"] for payload in {*lines, *on_topic})
    counts = f"{len(lines):,} alerts in the file, {len(on_topic):,} on the topic"

    yield Figure("Planted users alerting without kills", len(calm_planted), "", at_least=1)
    yield Figure("Of those, missed with kills", len(calm_planted - planted), "", at_most=0)
    yield Figure("Users whose firing and resolved do not alternate", out_of_turn, "", at_most=0)
    yield Figure("Ids with two payloads", sum(count > 1 for count in payloads.values()), "", at_most=0, detail=counts)
    yield Figure("Repeats in the alerts file", len(in_file) - len({each["id"] for each in in_file}), "", at_most=0)
    yield Figure("Alerts in only one of the file and the topic", len({*lines} ^ {*on_topic}), "", at_most=0)


def _read_topic(brokers: str, topic: str) -> list[bytes]:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "kills", "enable.partition.eof": True})
    consumer.assign([TopicPartition(topic, 0, 0)])
    values = []
    while not (message := consumer.poll(60)).error():
        values.append(message.value())
    consumer.close()
    return values
