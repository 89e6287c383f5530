"""The longest pause while a live run grows from nothing to 100 million links."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from scripts.kafka import Broker, free_port

from ..harness import Bench, Figure
from ..live_rig import LIVE, Run, fill
from ..logs import START_S

_LINKS = 100_000_000
_PART = 1_000_000
_LINKS_PER_USER, _LINKS_PER_ITEM = 20, 50


def run(bench: Bench) -> Iterator[Figure]:
    links, port = max(100_000, int(_LINKS * bench.scale)), free_port()
    flags = ["--no-stdout", "--http", f"127.0.0.1:{port}"]
    with Broker(bench.scratch / "broker") as broker:
        broker.create_topic("events", 6, **{"compression.type": "lz4"})
        with Run(broker.address, "events", bench.scratch / "state", *flags) as engine:
            engine.wait_for(LIVE)
            sent, metrics = 0, _metrics(port)
            while metrics["firstlight_links", None] < links:
                part = _part(sent, min(_PART, links // 10))
                fill(broker.address, "events", part, 6)
                sent += len(part)
                while (metrics := _metrics(port))["firstlight_events_total", None] < sent:
                    time.sleep(0.1)
    turns = {
        float(bound): count for (name, bound), count in metrics.items() if name == "firstlight_turn_seconds_bucket"
    }
    total = max(turns.values())
    longest_s = min(bound for bound, count in turns.items() if count == total)
    detail = (
        f"{metrics['firstlight_links', None]:,.0f} links; {total - turns[0.25]:.0f} of {total:,.0f} turns were over"
    )
    yield Figure("Longest pause while growing, upper bound", 1000 * longest_s, "ms", at_most=250, detail=detail)


def _part(first: int, events: int) -> pl.DataFrame:
    """Users and items keep arriving, so that every table grows; the older ones are the busier."""
    rng, place = np.random.default_rng(first), first + np.arange(events)
    user = rng.uniform(size=events) ** 1.5 * (1000 + place / _LINKS_PER_USER)
    item = rng.uniform(size=events) ** 3 * (1000 + place / _LINKS_PER_ITEM)
    table = pl.DataFrame({"user": user, "item": item, "timestamp": START_S + place // 2}).cast(pl.Int64)
    return table.with_columns(user=pl.format("m{}", "user"), item=pl.format("page-{}.example.net", "item"))


def _metrics(port: int) -> dict[tuple[str, str | None], float]:
    """By name and bucket."""
    families = text_string_to_metric_families(urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode())
    return {(sample.name, sample.labels.get("le")): sample.value for family in families for sample in family.samples}
