"""Each feature through each interface, against the same interface without it, in CPU time.

The logs are ones that nothing was tuned to, whole and at a tenth of the size. A figure is that of the worst log.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

import firstlight

from ..harness import FIRSTLIGHT, Bench, Figure, measure
from .embedding import run_flow

_EVENTS, _STREAMED_SHARE = 700_000, 0.2  # interfaces that take one event at a time get only the log's start
_PLAIN = "plain"

Seconds = dict[tuple[str, str], float]
"""By interface and feature."""


def run(bench: Bench) -> Iterator[Figure]:
    timed: dict[str, list[Seconds]] = {}
    for name, log in untuned_logs(bench):
        if not timed:
            time_all(log.head(20_000), bench.scratch / "inputs")  # compiles and loads the kernels
        timed[name] = [time_all(log.head(len(log) // part), bench.scratch / "inputs") for part in (10, 1)]
    yield from figures(timed)


def figures(timed: dict[str, list[Seconds]]) -> Iterator[Figure]:
    for key in next(iter(timed.values()))[0]:
        plain = key[0], _PLAIN
        ratios = {name: [each[key] / each[plain] for each in sizes] for name, sizes in timed.items()}
        growth = max(large[key] / small[key] for small, large in timed.values())
        worst = max(ratios, key=lambda name: ratios[name][1])
        detail = f"{timed[worst][1][key]:.2f} s on {worst}; {ratios[worst][0]:.2f} at a tenth"
        yield Figure(": ".join(key), ratios[worst][1], detail=f"{detail}; ten times the events take {growth:.1f} times")


def untuned_logs(bench: Bench) -> Iterator[tuple[str, pl.DataFrame]]:
    def delicious(**options: object) -> pl.DataFrame:
        return pl.read_parquet(bench.log("delicious", "parquet", scale=0.075, planted=10, **options))

    yield "amazon", pl.read_parquet(bench.log("amazon", "parquet"))
    yield "one heavy user", delicious(hog="user")
    yield "one heavy item", delicious(hog="item")
    yield "shuffled, long ids", delicious(shuffled=True).with_columns(pl.col("user", "item").str.pad_start(200, "/"))
    for path in bench.own_logs:
        log = (pl.read_csv if path.suffix == ".csv" else pl.read_parquet)(path)
        yield path.name, log.sort("timestamp").head(int(_EVENTS * bench.scale))


def time_all(log: pl.DataFrame, folder: Path) -> Seconds:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    log, seconds = log.select(pl.col("user", "item").cast(pl.String), "timestamp"), Seconds()
    for feature, (events, settings) in features_of(log, folder).items():
        events.write_parquet(path := folder / f"{feature}.parquet")
        records = events.head(int(_STREAMED_SHARE * len(events))).to_dicts()
        seconds["command", feature] = _command("replay", path, "--out", folder / "out", *as_flags(settings))
        seconds["`replay`", feature] = _cpu_seconds(partial(firstlight.replay, path, **settings))
        seconds["`Detector`", feature] = _cpu_seconds(partial(_add_records, records, settings))
        seconds["`detect`", feature] = _cpu_seconds(partial(run_flow, records, **settings))
    seconds |= {("command", feature): _command(*words) for feature, words in _commands(log, folder).items()}
    seconds |= {("`replay`", feature): _cpu_seconds(call) for feature, call in _calls(log, folder).items()}
    return dict(sorted(seconds.items(), key=lambda entry: entry[0][0]))


def features_of(log: pl.DataFrame, folder: Path) -> dict[str, tuple[pl.DataFrame, dict[str, object]]]:
    """The features that every interface takes, each with its events."""
    category, span = (
        pl.format("category-{}", pl.col("item").hash() % 40),
        log["timestamp"].max() - log["timestamp"].min(),
    )
    log.select(pl.col("item").unique()).with_columns(name="item", category=category).write_parquet(
        folder / "items.parquet"
    )
    unlikes = log.gather_every(20).with_columns(pl.col("timestamp") + span // 100, action=pl.lit("unlike"))
    with_unlikes = pl.concat([log.with_columns(action=pl.lit("like")), unlikes])
    return {
        _PLAIN: (log, {}),
        "removals": (with_unlikes.sort("timestamp") if log["timestamp"].is_sorted() else with_unlikes, {}),
        "window": (log, {"window": f"{span // 20}s"}),
        "retain": (log, {"retain": f"{span // 20}s"}),
        "catalogue": (log, {"catalog": folder / "items.parquet"}),
        "category": (log.with_columns(shelf=category), {"category": "shelf"}),
        "query": (log, {"query": "SELECT user AS customer, item AS sku, timestamp AS ts FROM events"}),
    }


def as_flags(settings: dict[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in settings.items()]


def _commands(log: pl.DataFrame, folder: Path) -> dict[str, list[object]]:
    """In order, as later ones use the state folder."""
    path, state = folder / f"{_PLAIN}.parquet", ["--state", folder / "state"]
    log.gather_every(10).write_parquet(folder / "rows.parquet")
    return {
        "features": ["features", path, "--at", folder / "rows.parquet", "--out", folder / "features.parquet"],
        "state folder": ["replay", path, "--out", folder / "out", *state],
        "picks": ["picks", *state],
        "forget": ["forget", "--user", log["user"][0], "--item", log["item"][0], *state],
    }


def _calls(log: pl.DataFrame, folder: Path) -> dict[str, Callable[[], object]]:
    """In order, as later ones use the detector."""
    pandas, arrow, rows, detector = log.to_pandas(), log.to_arrow(), log.gather_every(10), firstlight.Detector()
    return {
        "from Polars": lambda: firstlight.replay(log),
        "from Arrow": lambda: firstlight.replay(arrow),
        "from and to pandas": lambda: firstlight.replay(pandas).to_pandas(),
        "state folder": lambda: firstlight.replay(log, state=folder / "python-state"),
        "`features`, in pandas": partial(firstlight.features, pandas, at=rows.to_pandas()),
        "`Detector.add_table`": lambda: detector.add_table(log),
        "`Detector.features`": lambda: detector.features(rows),
        "`Detector.features`, 100 of a row": lambda: [detector.features(row) for row in rows.head(100).iter_slices(1)],
        "`Detector.picking_now`": detector.picking_now,
        "`Detector.save`": lambda: detector.save(folder / "saved"),
        "`Detector.load`": lambda: firstlight.Detector.load(folder / "saved"),
        "`Detector.forget`": lambda: detector.forget(users=log["user"][0], items=log["item"][0]),
    }


def _add_records(records: list[dict], settings: dict[str, object]) -> None:
    detector = firstlight.Detector(**settings)
    for record in records:
        detector.add_record(record)
    detector.flush()


def _command(*words: object) -> float:
    return measure([FIRSTLIGHT, *words]).cpu_seconds


def _cpu_seconds(call: Callable[[], object]) -> float:
    began = time.process_time()
    call()
    return time.process_time() - began
