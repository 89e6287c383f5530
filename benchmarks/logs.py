"""Synthetic logs with the sizes of the papers' data sets. Nobody in them has any skill unless planted."""

from dataclasses import dataclass

import numpy as np
import polars as pl

START_S = 1_200_000_000
SPAN_S = 800 * 86_400


@dataclass(frozen=True)
class Shape:
    events: int
    users: int
    items: int

    def scaled(self, scale: float) -> "Shape":
        return Shape(*(max(int(size * scale), 200) for size in (self.events, self.users, self.items)))


SHAPES = {
    "amazon": Shape(713_581, 406_275, 76_205),
    "delicious": Shape(9_322_949, 107_810, 2_435_912),
    "netflix": Shape(37_755_925, 218_319, 7_803),
}


def generate(shape: Shape, seed: int = 0, planted: int = 0, finds: int = 10, hog: str | None = None) -> pl.DataFrame:
    """Columns user, item, timestamp (Unix seconds) and rating, in time order.

    Each planted user, `planted-0` and so on, is early on `finds` of the largest items and takes 30 other links.
    With `hog` as "user" or "item", one of those has half of all events.
    """
    rng = np.random.default_rng(seed)
    item = _items(shape, rng)
    born = rng.uniform(0, SPAN_S, shape.items)[item]
    # Interest fades, and what would fall after the end of the log is wrapped back into the item's life.
    seconds = (START_S + born + rng.exponential(SPAN_S / 10, shape.events) % (SPAN_S - born)).astype(np.int64)
    order = np.argsort(seconds, kind="stable")
    item, seconds = item[order], seconds[order]
    activity = rng.lognormal(sigma=1.3, size=shape.users)
    user = np.repeat(np.arange(shape.users, dtype=np.int32), rng.multinomial(shape.events, activity / activity.sum()))
    rng.shuffle(user)

    if hog:
        # Each of the hog's events needs a partner of its own, or most would be repeats.
        one, partners, taken = (user, item, shape.items) if hog == "user" else (item, user, shape.users)
        one[::2], partners[::2] = 0, taken + np.arange(len(one[::2]))
    if planted:
        degree = np.bincount(item)
        place = pl.DataFrame({"item": item}).select(pl.int_range(pl.len()).over("item")).to_series().to_numpy()
        early_on_large = np.flatnonzero((place < 5) & (degree[item] > np.quantile(degree, 0.993)))
        for rows, each in ((shape.events, 30), (early_on_large, finds)):
            user[rng.choice(rows, each * planted, replace=False)] = -1 - np.arange(each * planted) % planted

    rating = rng.binomial(4, 0.65, shape.events).astype(np.int8) + 1
    number = pl.col("user")
    return pl.DataFrame({"user": user, "item": item, "timestamp": seconds, "rating": rating}).with_columns(
        user=pl.when(number >= 0).then(pl.format("m{}", number)).otherwise(pl.format("planted-{}", -1 - number)),
        item=pl.format("page-{}.example.net", "item"),
    )


def _items(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Every item once, and the other events by a power law that no item's audience outgrows."""
    weight = 1 / rng.uniform(size=shape.items) ** 0.95 - 0.98
    weight = np.minimum(weight, weight.sum() * shape.users / (2 * shape.events))
    degree = 1 + rng.multinomial(shape.events - shape.items, weight / weight.sum())
    return np.repeat(np.arange(shape.items, dtype=np.int32), degree)
