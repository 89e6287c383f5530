"""What the view of a user needs from all of their links."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ..operators.engine.graph import Engine
from ..operators.links.shard import EarlyRecord, Find, ItemShard
from ..operators.picking.early_links import early_links_among
from ..state.native.arrays import Array


class UserLinks(NamedTuple):
    """Of one slice of them, or of several joined."""

    discoveries: list[Find]
    graded: list[EarlyRecord]
    with_categories: list[pl.DataFrame]
    """Tables of `early_links`, if the run has categories and the user is alerting."""
    lately_early: list[Find]
    """The newest of the early links to items that are not popular."""

    @classmethod
    def reader(cls, engine: Engine, user: str, most: int) -> Callable[[ItemShard, Array], "UserLinks"]:
        """With up to `most` links in `lately_early`."""
        # Of anyone else, some category among many would look good by chance.
        wants_strengths = bool(engine.catalog) and user in engine.alerting.current()
        return partial(_read, engine.from_ns, most, wants_strengths)

    @classmethod
    def join(cls, parts: Sequence["UserLinks"], most: int) -> "UserLinks":
        finds = (find for part in parts for find in part.lately_early)
        return cls(
            [find for part in parts for find in part.discoveries],
            [record for part in parts for record in part.graded],
            [table for part in parts for table in part.with_categories],
            sorted(finds, key=lambda find: (-find.time_ns, find.item))[:most],
        )


def _read(from_ns: int, most: int, wants_strengths: bool, shard: ItemShard, entries: Array) -> UserLinks:
    pairs, early = shard.store.pairs, entries[shard.adopters.early_places(entries) > 0]
    is_popular = shard.adopters.degree[pairs.item[early]] > shard.cutoff
    found, young = early[is_popular & (pairs.time_ns[early] >= from_ns)], early[~is_popular]
    discoveries = shard.early_among(found) if len(found) else []
    lately_early = shard.early_among(young[np.argsort(pairs.time_ns[young])[-most:]]) if most else []
    if not shard.early_links:
        return UserLinks(discoveries, [], [], lately_early)
    graded = shard.early_links.among(entries, from_ns)
    with_categories = [early_links_among(shard, graded, from_ns)] if wants_strengths and len(graded) else []
    return UserLinks(discoveries, [shard.early_record(graded)], with_categories, lately_early)
