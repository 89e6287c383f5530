"""Keeps a shard's categories and release dates in step with the catalogue."""

import numpy as np
import polars as pl

from ...state.growth.item_facts import UNDATED
from ...state.ids.interner import MISSING
from ...state.ids.texts import Texts
from ...state.native.arrays import Array, distinct
from ..catalog.catalog import SCORED, Catalog, CatalogNews
from ..catalog.listing import filled
from .shard import ItemShard


def follow_catalog(shard: ItemShard, catalog: Catalog, news: CatalogNews | None, new_items: Array) -> int:
    """Call before the tick's links are added. Returns how many links are to items whose facts have changed."""
    if news:
        catalog.follow(news)
    if not (catalog or shard.facts):
        return 0
    items = new_items
    if not shard.facts or (news and len(news.items) >= len(shard.items)):
        items = np.flatnonzero(shard.items.store.places[: len(shard.items)])
    elif news:
        known = shard.items.find(Texts.from_series(news.items))
        items = distinct(np.append(items, known[known != MISSING]))
    if not len(items):
        return 0
    found, degree = catalog.look_up(shard.items.texts(items), SCORED), np.zeros(len(items), np.int64)
    counted = items < len(shard.adopters.degree)
    degree[counted] = shard.adopters.degree[items[counted]]
    categories = filled(found["category"], pl.Series([""]).new_from_index(0, len(items)))
    released_ns = filled(found["released_ns"], pl.Series(np.full(len(items), UNDATED)))
    changed = shard.facts.set(items, Texts.from_series(categories), released_ns.to_numpy(), degree)
    if shard.early_links:
        shard.early_links.births.review(items[changed & counted])
    return int(degree[changed].sum())
