"""How long each query keeps an engine of 100 million links from its next tick, and how long it takes in all."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from firstlight.operators.catalog.catalog import Catalog
from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode, Outcome, Tick
from firstlight.operators.settings import ScoringSettings
from firstlight.queries.views import Views
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import SECOND_NS, Events

from ..harness import Bench, Figure, apart
from ..logs import SPAN_S, Shape, generate
from .catalog import write_catalog

_PARTS, _PART = 10, Shape(10_500_000, 120_000, 1_000_000)
_PLANTED, _HOG_EVERY = 1000, 50
_MOST_HOLD_MS = 25


def run(bench: Bench) -> Iterator[Figure]:
    yield from timed(*loaded(bench), bench.repeats)


def loaded(bench: Bench) -> tuple[Engine, Outcome]:
    """Each part has users and items of its own, but for the planted users and one who makes 2% of all links."""
    shape, catalog = _PART.scaled(bench.scale), bench.scratch / "items.parquet"
    apart(write_catalog, catalog, _PARTS * shape.items)
    engine = Engine(ScoringSettings(), live=True, catalog=Catalog(pl.read_parquet(catalog)))
    user, planted = pl.col("user"), max(int(_PLANTED * bench.scale), 5)
    for part in range(_PARTS):
        number = pl.col("item").str.extract(r"(\d+)").cast(int) + part * shape.items
        log = generate(shape, seed=part, planted=planted).select(
            user=pl.when(user.str.starts_with("planted"))
            .then(user)
            .when(pl.int_range(pl.len()) % _HOG_EVERY == 0)
            .then(pl.lit("hog"))
            .otherwise(user + f"-{part}"),
            item=pl.format("page-{}.example.net", number),
            time_ns=(pl.col("timestamp") + part * SPAN_S) * SECOND_NS,
        )
        for rows in log.iter_slices(1_000_000):
            events = Events(*(Texts.from_series(rows[name]) for name in ("user", "item")), rows["time_ns"].to_numpy())
            engine.advance(Tick(events, now_ns := int(events.time_ns[-1]), Mode.RESTORE))
    return engine, engine.advance(Tick(None, now_ns, refresh=True))


def timed(engine: Engine, outcome: Outcome, repeats: int) -> Iterator[Figure]:
    holds_s: list[float] = []
    gc.freeze()  # the command all but never collects among the libraries' objects, which takes 50 ms

    @contextmanager
    def at_rest() -> Iterator[None]:
        began_at = time.perf_counter()
        yield
        holds_s.append(time.perf_counter() - began_at)

    def measure(query: Callable[[Views], object]) -> tuple[float, float, int]:
        views = Views(engine, at_rest=at_rest)  # a new one, which has nothing to reuse
        views.record(outcome)
        holds_s.clear()
        began_at = time.perf_counter()
        query(views)
        return max(holds_s, default=0), time.perf_counter() - began_at, len(holds_s)

    size = f"{outcome.totals.links:,} links, {outcome.totals.alerting:,} users alerting"
    for name, query in {
        "The picking-now list": lambda views: views.picking_now(20),
        "The leaderboard": lambda views: views.top_users(50, "alerting"),
        "Its last page by surprisal": lambda views: views.top_users(50, "surprisal", 950),
        "Its last page by growth": lambda views: views.top_users(50, "growth", 950),
        "A discoverer": lambda views: views.user("planted-0", 1000),
        "A user with 2% of all links": lambda views: views.user("hog", 1000),
        "The scores of 1,000 users": lambda views: views.scores([f"m{number}-0" for number in range(1000)]),
        "An item": lambda views: views.item("page-7.example.net"),
        "A search that finds nothing": lambda views: views.search("nowhere", 50),
    }.items():
        hold_s, whole_s, turns = np.median([measure(query) for _ in range(repeats)], axis=0)
        detail = f"{size}: {1000 * whole_s:,.0f} ms in all, over {turns:,.0f} turns"
        yield Figure(f"{name}, longest hold", 1000 * hold_s, "ms", at_most=_MOST_HOLD_MS, detail=detail)
