"""Whether a user's discoveries come only from keeping to the categories where the hits are."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...state.native.arrays import Array
from ..links.shard import ItemShard

_PRIOR_DISCOVERIES = 5  # at the overall rate, so that a category with few other users counts as usual


class CategoryCounts(NamedTuple):
    """Tables of `category`, `links` and `discoveries`, over the whole history."""

    everyone: pl.DataFrame
    by_user: dict[str, pl.DataFrame]


def count_by_category(shard: ItemShard, users: dict[str, int]) -> CategoryCounts:
    """Takes each user's number."""
    facts, degree, count = shard.facts, shard.adopters.degree, len(shard.facts.categories)

    def table(links: Array, discovered: Array) -> pl.DataFrame:
        used, discoveries = np.flatnonzero(links), np.bincount(facts.category[discovered], minlength=count)
        names = facts.categories.texts(used).to_series()
        return pl.DataFrame({"category": names, "links": links[used], "discoveries": discoveries[used]})

    def of_user(number: Array) -> pl.DataFrame:
        linked = facts.category[shard.store.pairs.item[shard.store.links_of(number)]]
        return table(np.bincount(linked, minlength=count), shard.discoveries.of_users(number)[0].item)

    popular = np.flatnonzero(degree > shard.cutoff)
    discovered = popular.repeat(np.minimum(degree[popular], shard.adopters.lists.early_count))
    return CategoryCounts(table(facts.links, discovered), {user: of_user(np.array([n])) for user, n in users.items()})


def advantages(users: list[str], shards: list[CategoryCounts]) -> Array:
    """How many times everyone's rate of discovery the other users get in each one's categories, and at least 1."""
    ratios = np.ones(len(users))
    if shards:
        everyone = _summed([each.everyone for each in shards])
        p = everyone["discoveries"].sum() / everyone["links"].sum()  # type: ignore[operator]
        for row, user in enumerate(users):
            own = _summed([each.by_user[user] for each in shards if user in each.by_user])
            links, found, all_links, all_found = own.join(everyone, "category").sort("category")[:, 1:].to_numpy().T
            rates = (all_found - found + _PRIOR_DISCOVERIES) / (all_links - links + _PRIOR_DISCOVERIES / p)
            ratios[row] = max(np.average(rates, weights=links) / p, 1)
    return ratios


def _summed(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return tables[0] if len(tables) == 1 else pl.concat(tables).group_by("category").sum()
