"""Logs from the growth model, in which we know who has skill."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..config.settings import Settings
from ..state.native.arrays import Array
from ..state.stats.growth_model import NO_ITEM, choose_items
from .settings import GrowthSettings

START_S = 1_704_067_200  # 2024-01-01
STEP_S = 3600


class Simulation(NamedTuple):
    log: pl.DataFrame
    """`user`, `item` and `timestamp` in Unix seconds, in time order and with no repeats."""
    types: pl.DataFrame
    """`user`, `ability` from 0 to 1, and `fitness_driven`, which is an ability above one half."""


def simulate(**settings: Any) -> Simulation:
    """Run the growth model. Keywords are the flags of `firstlight simulate`; the same ones give the same log."""
    return grow(Settings([GrowthSettings], settings)[GrowthSettings])


def grow(model: GrowthSettings) -> Simulation:
    rng = np.random.default_rng(model.seed)
    ability, born, fitness = hidden_traits(model, rng)

    # A Poisson number of links each step is a Poisson number in all, spread evenly over time.
    activity = rng.uniform(model.min_activity, model.max_activity, model.users)
    users = rng.permutation(np.arange(model.users).repeat(rng.poisson(activity * model.steps)))
    seconds = np.sort(rng.integers(0, model.steps * STEP_S, len(users)))
    items = choose_items(users, seconds // STEP_S, ability, fitness, born, model.lifetime, rng)

    kept = (items != NO_ITEM) & (born[items] >= model.warm_up)
    log = pl.DataFrame({"user": users[kept], "item": items[kept], "timestamp": START_S + seconds[kept]})
    types = pl.DataFrame({"user": np.arange(model.users), "ability": ability, "fitness_driven": ability > 0.5})
    return Simulation(log.with_columns(_named("user"), _named("item")), types.with_columns(_named("user")))


def hidden_traits(model: GrowthSettings, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Each user's ability, and each item's step of birth and fitness. These are a simulation's first draws."""
    ability = _abilities(model, rng)
    born = np.r_[np.zeros(model.initial_items, np.int64), np.arange(1, model.steps).repeat(model.items_per_step)]
    return ability, born, 1 + rng.pareto(model.fitness_exponent - 1, len(born))


def _abilities(model: GrowthSettings, rng: np.random.Generator) -> Array:
    mean = model.skilled / model.users
    if model.ability == "continuous" and mean > 0:
        spread: Array = rng.random(model.users) ** (1 / mean - 1)
        return spread
    return (rng.permutation(model.users) < model.skilled).astype(np.float64)


def _named(column: str) -> pl.Expr:
    return pl.format(f"{column}-{{}}", column).alias(column)
