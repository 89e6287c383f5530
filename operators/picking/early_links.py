"""Some users' early links as a table, from one shard."""

import numpy as np
import polars as pl

from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ..links.shard import ItemShard


def early_links(shard: ItemShard, users: Texts, from_ns: int) -> pl.DataFrame:
    return early_links_among(shard, shard.store.links_of(shard.known(users)[1]), from_ns)


def early_links_among(shard: ItemShard, entries: Array, from_ns: int) -> pl.DataFrame:
    """Those that count as evidence. `first_ns` and `last_ns` are the times of the first and last on the item's list."""
    store, lists = shard.store, shard.adopters.lists
    if shard.early_links:
        entries = shard.early_links.among(entries, from_ns)
        places = lists.place[entries]
    else:
        links, places = store.rows(entries), shard.adopters.early_places(entries)
        counts = (places > 0) & (links.time_ns >= from_ns) & shard.facts.are_released(links.item, links.time_ns)
        entries, places = entries[counts], places[counts]
    links = store.rows(entries)
    first, listed = 2 * lists.of["block"][links.item].astype(np.int64), lists.of["count"][links.item]
    return pl.DataFrame(
        {
            "user": shard.users.texts(links.user).to_series(),
            "item": shard.items.texts(links.item).to_series(),
            "category": shard.facts.categories_of(links.item).to_series(),
            "time_ns": links.time_ns,
            "place": places.astype(np.int64),
            "degree": lists.degree[links.item].astype(np.int64),
            "first_ns": store.pairs.time_ns[lists.pool[first]],
            "last_ns": store.pairs.time_ns[lists.pool[first + listed - 1]],
            "has_later_links": lists.degree[links.item] > listed,
        }
    )
