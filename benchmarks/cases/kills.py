"""SIGKILL at random moments and a broker restart, beside an engine that is left alone."""

import random
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson
import polars as pl
from confluent_kafka import Consumer, TopicPartition

from firstlight.stream.storage.manifest import read_manifest
from scripts.kafka import Broker

from ..harness import FIRSTLIGHT, Bench, Figure, measure
from ..live_rig import LIVE, Run, fill
from ..logs import SHAPES, generate

_PARTITIONS = 6


def run(bench: Bench) -> Iterator[Figure]:
    log = generate(SHAPES["delicious"].scaled(0.05), planted=50)
    with Broker(bench.scratch / "broker") as broker:
        yield from trial(broker, with_repeats(with_unlikes(log)), bench.scratch, kills=max(3, round(30 * bench.scale)))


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


def trial(broker: Broker, log: pl.DataFrame, folder: Path, kills: int, seed: int = 0) -> Iterator[Figure]:
    """Leaves the output of the engine that was killed in `folder / "killed-out"`."""
    rng = random.Random(seed)
    events, alerts = f"{folder.name}-events", f"{folder.name}-alerts"
    broker.create_topic(events, _PARTITIONS)
    broker.create_topic(alerts)

    def start(name: str, *flags: object) -> Run:
        outputs = ["--alerts-file", folder / f"{name}.jsonl", "--out", folder / f"{name}-out", "--group", name]
        return Run(broker.address, events, folder / name, "--checkpoint-every", "100ms", *outputs, *flags)

    in_checkpoint = 0
    with start("calm") as calm:
        calm.wait_for(LIVE)
        for kill, share in enumerate(log.iter_slices(-(-len(log) // kills))):
            with start("killed", "--alerts-topic", alerts) as engine:
                early, late = share.head(len(share) // 2), share.slice(len(share) // 2)
                fill(broker.address, events, early, _PARTITIONS, rng.randrange(2**32))
                # Of every three kills, one comes while starting, one in a checkpoint, and one while live.
                engine.wait_for("Following" if kill % 3 == 0 else LIVE)
                if kill == kills // 2:
                    broker.stop(signal.SIGKILL)
                    broker.start()
                with ThreadPoolExecutor(1) as sender:
                    sending = sender.submit(_trickle, broker.address, events, late, rng.randrange(2**32))
                    time.sleep(rng.uniform(0, 0.6))
                    if kill % 3 == 1:
                        _freeze_in_checkpoint(engine, folder / "killed")
                    if engine.stop(signal.SIGKILL) != -signal.SIGKILL:
                        raise RuntimeError(f"the engine had ended by itself:\n{engine.log}")
                    sending.result()
                in_checkpoint += _has_uncommitted_segment(folder / "killed")
        with start("killed", "--alerts-topic", alerts, "--stop-at-end") as engine:
            engine.wait_for("Written to")
        deadline = time.monotonic() + 60
        while _stored_events(folder / "calm") < len(log) and time.monotonic() < deadline:
            time.sleep(0.1)
        calm.stop()

    log.write_parquet(folder / "log.parquet")
    measure([FIRSTLIGHT, "replay", folder / "log.parquet", "--out", folder / "replay-out"])
    yield Figure("Kills inside a checkpoint", in_checkpoint, "", at_least=1, detail=f"of {kills} kills")
    for name, story in (("killed", "after the kills"), ("calm", "after the broker's restart alone")):
        wrong = _differences(folder / f"{name}-out", folder / "replay-out")
        yield Figure(f"Differences from a replay, {story}", wrong, "", at_most=0, detail=f"{len(log):,} events")
    yield from _alert_figures(folder, _read_topic(broker.address, alerts))


def _trickle(brokers: str, topic: str, table: pl.DataFrame, seed: int) -> None:
    for number, part in enumerate(table.iter_slices(-(-len(table) // 12))):
        fill(brokers, topic, part, _PARTITIONS, seed + number)
        time.sleep(0.08)


def _freeze_in_checkpoint(engine: Run, state: Path) -> None:
    """Stops the process between writing a segment and committing it, if that comes about soon."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        if _has_uncommitted_segment(state):
            engine.process.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
            if _has_uncommitted_segment(state):
                return
            engine.process.send_signal(signal.SIGCONT)


def _has_uncommitted_segment(state: Path) -> bool:
    numbers = [int(file.name[:10]) for file in (state / "segments").iterdir()]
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
