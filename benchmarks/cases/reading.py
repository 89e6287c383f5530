"""What the form of the input costs: bad records, other spellings, a query, oversized lines, and Kafka values."""

import statistics
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from ..harness import FIRSTLIGHT, Bench, Figure, apart, ratio

_BAD_LINES = {
    ".csv": [b",page,1200000000,1", b"m1,page,soon,1", b"m1,page,0,1", b'm1,"page,1200000000,1', b"m1,pa", b"\xff\0"],
    ".jsonl": [
        b'{"item":"page","timestamp":1200000000}',
        b'{"user":"m1","item":"page","timestamp":"soon"}',
        b'{"user":"m1","item":"page","timestamp":0}',
        b'{"user":["m1"],"item":"page","timestamp":1200000000}',
        b'{"user":"m1","item":"pa',
        b"\xff\0",
    ],
}
_RENAMING = ("--query", "SELECT user AS customer, item AS sku, timestamp AS ts FROM events")


def run(bench: Bench) -> Iterator[Figure]:
    for suffix, name in (("csv", "CSV"), ("jsonl", "JSON Lines")):
        log, copy = bench.log("delicious", suffix), bench.scratch / f"copy.{suffix}"
        clean = bench.replay(log)
        yield ratio(f"{name} with a query that renames, against none", bench.replay(log, *_RENAMING), clean, 1.3)
        _spoil(log, copy)
        yield ratio(f"{name} with 1% bad records, against clean", bench.replay(copy), clean, at_most=2)
        apart(_respell, log, copy)
        yield ratio(f"{name} with ISO times and numeric ids, against Unix times", bench.replay(copy), clean)
        _write_long_line(log, copy, int(2**30 * bench.scale))
        timing = bench.time([FIRSTLIGHT, "check", copy, "--whole"])
        yield Figure(f"{name}: peak memory to reject a huge line", timing.peak_mb, "MB", 400, detail=str(timing))
        copy.unlink()

    log = bench.log("delicious", "parquet")
    renamed, plain = bench.replay(log, *_RENAMING), bench.replay(log)
    yield ratio("Parquet with a query that renames, against none", renamed, plain, at_most=1.3)

    log = bench.log("delicious", "jsonl")
    large, small = (apart(_decoding_seconds, log, size) for size in (20_000, 200))
    yield Figure("Kafka values decoded, in batches of 20,000", 20_000 / large, "values/s", at_least=10**6)
    yield Figure("Decoding a batch of 200 Kafka values", 1000 * small, "ms", at_most=1)


def _spoil(log: Path, copy: Path) -> None:
    bad_lines = cycle(_BAD_LINES[log.suffix])
    with log.open("rb") as clean, copy.open("wb") as spoiled:
        while lines := list(islice(clean, 100)):
            spoiled.write(b"".join([*lines[:-1], next(bad_lines), b"\n"]))


def _respell(log: Path, copy: Path) -> None:
    import polars as pl

    table = (pl.read_csv if log.suffix == ".csv" else pl.read_ndjson)(log).with_columns(
        pl.col("user", "item").str.extract(r"(\d+)").cast(pl.Int64),
        pl.from_epoch("timestamp").dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"),
    )
    (table.write_csv if log.suffix == ".csv" else table.write_ndjson)(copy)


def _write_long_line(log: Path, copy: Path, size_bytes: int) -> None:
    with log.open("rb") as clean, copy.open("wb") as file:
        file.writelines(islice(clean, 100))
        file.writelines([b"[" * 2**20] * (size_bytes >> 20))


def _decoding_seconds(log: Path, size: int) -> float:
    from firstlight.stream.formats.records import RecordDecoder
    from firstlight.stream.formats.settings import ReadSettings, RecordSettings

    decoder = RecordDecoder(ReadSettings(), RecordSettings(), ratings=False)
    seconds = []
    with log.open("rb") as file:
        lines = cycle(list(islice(file, 30 * size)))
    for _ in range(30):
        values = list(islice(lines, size))
        started = time.perf_counter()
        decoder.decode(values, time.time_ns())
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)
