"""Who alerts when one category is ten times as busy as another, and only the quiet one has users with skill."""

from collections.abc import Iterator

import polars as pl

import firstlight

from ..harness import Bench, Figure

_SEEDS = 1, 2, 3


def two_markets(seed: int, users: int = 300, steps: int = 6000) -> tuple[pl.DataFrame, set[str]]:
    """As many items in each, and every user keeps to one. Also returns the skilled users."""
    model = {"steps": steps, "items_per_step": 1, "min_activity": 0.02, "max_activity": 0.05}
    quiet, types = firstlight.simulate(users=users, fitness_users=users // 10, seed=seed, **model)
    busy = firstlight.simulate(users=10 * users, fitness_users=0, seed=seed + 100, **model).log
    parts = [
        log.with_columns(user=f"{name}-" + pl.col("user"), item=f"{name}-" + pl.col("item"), category=pl.lit(name))
        for name, log in (("quiet", quiet), ("busy", busy))
    ]
    return pl.concat(parts), {f"quiet-{user}" for user in types.filter("fitness_driven")["user"]}


def run(bench: Bench) -> Iterator[Figure]:
    markets = [two_markets(seed, max(int(300 * bench.scale), 30)) for seed in _SEEDS]
    of_all = f"of {sum(len(skilled) for _, skilled in markets)}, in {len(_SEEDS)} logs"
    of_busy = f"of {sum(log.filter(category='busy')['user'].n_unique() for log, _ in markets):,}"
    for name, settings in ("without categories", {}), ("with categories", {"category": "category"}):
        found = [(_alerted(log, **settings), skilled) for log, skilled in markets]
        rightly = sum(len(users & skilled) for users, skilled in found)
        busy = sum(user.startswith("busy") for users, _ in found for user in users)
        yield Figure(f"skilled users alerted, {name}", rightly, "users", detail=of_all)
        yield Figure(f"users of the busy category alerted, {name}", busy, "users", detail=of_busy)
    alone = sum(len(_alerted(log.filter(category="quiet")) & skilled) for log, skilled in markets)
    yield Figure("skilled users alerted, the quiet category alone", alone, "users", detail=of_all)


def _alerted(log: pl.DataFrame, **settings: str) -> set[str]:
    return {each["user"] for each in firstlight.replay(log, **settings).alert_records if each["kind"] == "discoverer"}
