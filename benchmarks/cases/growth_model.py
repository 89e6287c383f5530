"""The growth model's table: discoverers, and the fitness-driven share of each ranking's top 50."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from firstlight.backtesting.held_log import index_of
from firstlight.backtesting.looks import look_at_end
from firstlight.backtesting.rivals import TOP, leaders
from firstlight.operators.settings import ScoringSettings
from firstlight.simulation.run import grow, hidden_traits
from firstlight.simulation.settings import GrowthSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import SECOND_NS, Events

from ..harness import Bench, Figure

FITNESS_USERS = (0, 50, 100, 300, 400, 600, 1000, 2000)
SEEDS = 10


def run(bench: Bench) -> Iterator[Figure]:
    seeds = max(1, round(SEEDS * min(bench.scale, 1)))
    models = {f"{count} fitness-driven": {"fitness_users": count} for count in FITNESS_USERS}
    models["400, no start-up items"] = {"fitness_users": 400, "warm_up": 600}
    models["400, continuous ability"] = {"fitness_users": 400, "ability": "continuous"}
    for name, model in models.items():
        row = mean_row(seeds, **model)
        detail = f"{row.pop('fitness-driven discoverers'):.1f} of them fitness-driven; means of {seeds} seeds"
        yield Figure(f"{name}: discoverers", row.pop("discoverers"), "users", detail=detail)
        yield Figure(f"{name}: correlation of log fitness with log degree", row.pop("correlation"), "")
        others = ", ".join(f"{ranking} {share:.2f}" for ranking, share in row.items() if ranking != "Surprisal")
        least = 0.9 if model == {"fitness_users": 400} else None
        yield Figure(f"{name}: share of surprisal's top {TOP}", row["Surprisal"], "", at_least=least, detail=others)


def mean_row(seeds: int, **model: object) -> dict[str, float]:
    rows = [_row(GrowthSettings(**model, seed=seed)) for seed in range(seeds)]
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def _row(model: GrowthSettings) -> dict[str, float]:
    log, types = grow(model)
    events = Events(
        Texts.from_series(log["user"]), Texts.from_series(log["item"]), log["timestamp"].to_numpy() * SECOND_NS
    )
    index = index_of(events, ScoringSettings())
    look = look_at_end(index, ScoringSettings())
    skilled = index.users.find(Texts.from_series(types.filter("fitness_driven")["user"]))
    discoverers = look.users[look.surprisal > look.totals.threshold]
    _, _, fitness = hidden_traits(model, np.random.default_rng(model.seed))
    names = index.every_item().to_series()
    fitness = fitness[names.str.strip_prefix("item-").cast(int)]
    mean_fitness = np.bincount(index.user, fitness[index.item]) / np.bincount(index.user)
    rankings = leaders(index, look, TOP) | {"items' mean fitness": np.argsort(-mean_fitness)[:TOP]}
    return {
        "correlation": np.corrcoef(np.log(fitness), np.log(index.degree))[0, 1],
        "discoverers": len(discoverers),
        "fitness-driven discoverers": np.isin(discoverers, skilled).sum(),
        **{ranking: np.isin(users, skilled).mean() for ranking, users in rankings.items()},
    }
