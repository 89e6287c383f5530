"""What the view of a user needs from all of their links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ..operators.engine.graph import Engine
from ..operators.links.shard import EarlyRecord, Find, ItemShard
from ..operators.picking.early_links import early_links_among
from ..state.native.arrays import Array


class UserLinks(NamedTuple):
    """Of one slice of them, or of several joined."""

    graded: list[EarlyRecord]
    with_categories: list[pl.DataFrame]
    """Tables of `early_links`, if the run has categories and the user is alerting."""
    lately_early: list[Find]
    """The newest of the early links to items that are not popular."""

    @classmethod
    def read(cls, engine: Engine, user: str, most: int, shard: ItemShard, entries: Array) -> "UserLinks":
        """With up to `most` links in `lately_early`."""
        lately_early = _lately_early(shard, entries, engine.totals.cutoff, most) if most else []
        if not shard.early_links:
            return cls([], [], lately_early)
        graded = shard.early_links.among(entries, engine.from_ns)
        # Of anyone else, some category among many would look good by chance.
        has_strengths = shard.facts and len(graded) and user in engine.alerting.current()
        with_categories = [early_links_among(shard, graded, engine.from_ns)] if has_strengths else []
        return cls([shard.early_record(graded)], with_categories, lately_early)

    @classmethod
    def join(cls, parts: Sequence["UserLinks"], most: int) -> "UserLinks":
        finds = (find for part in parts for find in part.lately_early)
        return cls(
            [record for part in parts for record in part.graded],
            [table for part in parts for table in part.with_categories],
            sorted(finds, key=lambda find: (-find.time_ns, find.item))[:most],
        )


def _lately_early(shard: ItemShard, entries: Array, cutoff: int, most: int) -> list[Find]:
    pairs = shard.store.pairs
    early = entries[shard.adopters.degree[pairs.item[entries]] <= cutoff]
    early = early[shard.adopters.early_places(early) > 0]
    return shard.early_among(early[np.argsort(pairs.time_ns[early])[-most:]])
