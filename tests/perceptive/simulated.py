"""A log of ratings with planted perceptive users, whose awards come long after those users have left."""

from typing import NamedTuple

import numpy as np
import polars as pl

DAY_S = 86_400
START_S = 1_000_000_000
DAYS, STAY_DAYS, AWARD_WAIT_DAYS = 2000, 200, 400


class Simulated(NamedTuple):
    log: pl.DataFrame
    awards: pl.DataFrame

    def write(self, folder):
        self.log.write_csv(folder / "log.csv")
        self.awards.write_csv(folder / "awards.csv")
        return folder / "log.csv", folder / "awards.csv"


def simulate(seed=0, users=2000, planted=100, items=1000):
    """Everybody rates about as much, for 200 days. The best tenth of items win, 400 days after their birth.

    A planted user, `seer-N`, also seeks out the winners born during their stay, and gives them a 5 at once.
    """
    rng = np.random.default_rng(seed)
    born = np.sort(rng.uniform(0, DAYS, items))
    quality = rng.normal(3, 0.6, items)
    winners = np.flatnonzero(quality > np.quantile(quality, 0.9))
    rows = []
    for user in range(users):
        joined = rng.uniform(0, DAYS - STAY_DAYS)
        name = f"seer-{user}" if user < planted else f"user-{user}"
        picks = winners[(born[winners] > joined) & (born[winners] < joined + STAY_DAYS - 5)] if user < planted else []
        rows += [(name, item, born[item] + rng.uniform(0, 5), 5) for item in picks]
        days = rng.uniform(joined, joined + STAY_DAYS, rng.integers(30, 60) - len(picks))
        chosen = np.searchsorted(born, days - rng.exponential(300, len(days))) - 1
        ratings = np.clip(np.round(quality[chosen] + rng.normal(0, 0.7, len(days))), 1, 5)
        rows += [(name, *row) for row in zip(chosen, days, ratings, strict=True) if row[0] >= 0]
    log = pl.DataFrame(
        [(name, f"film-{item}", START_S + int(day * DAY_S), int(rating)) for name, item, day, rating in rows],
        ["user", "item", "timestamp", "rating"],
        orient="row",
    )
    dates = START_S + ((born[winners] + AWARD_WAIT_DAYS) * DAY_S).astype(int)
    awards = pl.DataFrame({"item": [f"film-{item}" for item in winners], "timestamp": dates})
    return Simulated(log.sort("timestamp", "user", "item"), awards)


def without_skill(log):
    """The same ratings, with the users dealt again."""
    return log.with_columns(pl.col("user").shuffle(seed=0))
