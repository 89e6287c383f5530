"""User look-ups and alert latency together, on a large engine under load, with the live page open.

It is run without a catalogue, and with one of 10 million items.
"""

import http.client
import multiprocessing
import re
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import numpy as np
import orjson
import polars as pl

from scripts.kafka import Broker

from ..harness import Bench, Figure, apart
from ..live_rig import LIVE, RATE, Run, later_load, trigger_latencies_ms
from .catalog import write_catalog

REQUESTS_PER_SECOND = 200, 50  # on two cores, with the broker and the load, the first leaves no time to spare
_CLIENTS = 10
_CATALOG_ITEMS = 10_000_000


def run(bench: Bench) -> Iterator[Figure]:
    apart(write_catalog, catalog := bench.scratch / "items.parquet", int(_CATALOG_ITEMS * bench.scale))
    for rate in REQUESTS_PER_SECOND:
        for each in None, catalog:
            yield from under_load(bench, rate, each)


def under_load(bench: Bench, rate: int, catalog: Path | None) -> Iterator[Figure]:
    seconds, folder = max(10, 40 * bench.scale), Path(tempfile.mkdtemp(dir=bench.scratch))
    history = bench.log("delicious", "parquet", scale=1.15, planted=100)
    load = later_load(pl.scan_parquet(history), seconds, folder / "load.parquet")
    flags = ["--backfill", history, "--alerts-topic", "alerts", "--picks-per-day", 1000]
    flags += ["--catalog", catalog] if catalog else []
    with Broker(folder / "broker") as broker, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        broker.create_topic("events", 6)
        broker.create_topic("alerts")
        with Run(broker.address, "events", folder / "state", *flags, "--http", 0) as engine:
            engine.wait_for(LIVE)
            address = re.search(r"Serving on http://(\S+)", engine.log)[1]
            alerting = [row["user"] for row in _json(address, "/api/users?limit=100")["users"] if row["alerting"]]
            links = _json(address, "/api/status")["links"]
            look_ups = pool.submit(
                _look_up_ms, address, _users_to_ask(history, alerting, int(seconds * rate)), rate, links
            )
            triggers = trigger_latencies_ms(broker, load, alerting, seconds)
            look_ups = look_ups.result()

    setting = f"{links:,} links held, {RATE:,} events/s and {rate} requests/s"
    for name, values, most in (("User look-up", look_ups, 20), ("Event to alert meanwhile", triggers, 100)):
        detail = f"{len(values):,} at {setting}: median {np.median(values):.1f} ms, longest {values.max():.0f} ms"
        name += " with a catalogue" * bool(catalog)
        yield Figure(f"{name}, p99", np.quantile(values, 0.99), "ms", at_most=most, detail=detail)


def _users_to_ask(history: Path, alerting: list[str], count: int) -> list[str]:
    """In proportion to their activity, and one in ten alerting: those have the longest answers."""
    users = pl.read_parquet(history, columns=["user"])["user"].sample(count, seed=0).to_list()
    return [alerting[row // 10 % len(alerting)] if row % 10 == 0 else user for row, user in enumerate(users)]


def _look_up_ms(address: str, users: list[str], rate: int, links_before: int) -> np.ndarray:
    """Starts once the load is flowing."""
    deadline = time.monotonic() + 60
    while _json(address, "/api/status")["links"] < links_before + RATE:
        if time.monotonic() > deadline:
            raise RuntimeError("the load never arrived")
        time.sleep(0.05)
    began_at = time.perf_counter()
    plan = [(began_at + row / rate, f"/api/user?id={quote(user)}") for row, user in enumerate(users)]
    page = [(due_at, "/") for due_at, _ in plan[:: rate // 2]]
    with ThreadPoolExecutor(_CLIENTS + 1) as clients:
        _, *timings = clients.map(
            _ask, [address] * (_CLIENTS + 1), [page, *(plan[n::_CLIENTS] for n in range(_CLIENTS))]
        )
    return 1000 * np.concatenate(timings)


def _ask(address: str, plan: list[tuple[float, str]]) -> list[float]:
    """Each request is timed from when it was due, so a stall counts against every request that it delays."""
    connection, timings = http.client.HTTPConnection(address), []
    for due_at, path in plan:
        time.sleep(max(0, due_at - time.perf_counter()))
        _get(connection, path)
        timings.append(time.perf_counter() - due_at)
    return timings


def _json(address: str, path: str) -> dict:
    return orjson.loads(_get(http.client.HTTPConnection(address), path))


def _get(connection: http.client.HTTPConnection, path: str) -> bytes:
    connection.request("GET", path)
    response = connection.getresponse()
    if response.status != 200:
        raise RuntimeError(f"{path} gave {response.status}")
    return response.read()
