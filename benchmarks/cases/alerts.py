"""Power against planted strength, and false alerts, under each rule. Nothing here is timed."""

from collections.abc import Iterator

import polars as pl

import firstlight

from ..harness import Bench, Figure
from ..logs import SHAPES, generate

_PLANTED, _SEEDS = 50, range(5)
_RULES = ("combined", "adjusted", "paper")


def run(bench: Bench) -> Iterator[Figure]:
    shape = SHAPES["amazon"].scaled(bench.scale)
    for finds in (0, 4, 5, 6, 8):
        logs = [generate(shape, seed, planted=_PLANTED, finds=finds) for seed in _SEEDS]
        skilled = {f"planted-{number}" for number in range(_PLANTED if finds else 0)}
        for rule in _RULES:
            yield _figure(f"{finds} planted discoveries and 30 other links", rule, [(log, skilled) for log in logs])
    for fitness_users in (100, 400):
        models = [firstlight.simulate(fitness_users=fitness_users, seed=seed) for seed in _SEEDS]
        runs = [(log, set(types.filter("fitness_driven")["user"])) for log, types in models]
        for rule in _RULES:
            yield _figure(f"Growth model, {fitness_users} fitness-driven users", rule, runs)


def _figure(name: str, rule: str, runs: list[tuple[pl.DataFrame, set[str]]]) -> Figure:
    alerted = [(set(firstlight.replay(log, rule=rule).alerts["user"]), skilled) for log, skilled in runs]
    rightly = sum(len(users & skilled) for users, skilled in alerted) / len(runs)
    wrongly = sum(len(users - skilled) for users, skilled in alerted) / len(runs)
    return Figure(f"{name}, {rule} rule: rightly alerted", rightly, "users", detail=f"and {wrongly:.1f} wrongly")
