"""What the view of a user needs from all of their links."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..operators.engine.graph import Engine
from ..operators.links.shard import EarlyRecord, Find, ItemShard
from ..state.native.arrays import Array


class UserLinks(NamedTuple):
    """Of one slice of them, or of several joined."""

    discoveries: list[Find]
    graded: list[EarlyRecord]
    lately_early: list[Find]
    """The newest of the early links to items that are not popular."""

    @classmethod
    def reader(cls, engine: Engine, most: int) -> Callable[[ItemShard, Array], "UserLinks"]:
        """With up to `most` links in `lately_early`."""
        return partial(_read, engine.from_ns, most)

    @classmethod
    def join(cls, parts: Sequence["UserLinks"], most: int) -> "UserLinks":
        if len(parts) == 1 and not most:
            return parts[0]
        finds = (find for part in parts for find in part.lately_early)
        return cls(
            [find for part in parts for find in part.discoveries],
            [record for part in parts for record in part.graded],
            sorted(finds, key=lambda find: (-find.time_ns, find.item))[:most],
        )


def _read(from_ns: int, most: int, shard: ItemShard, entries: Array) -> UserLinks:
    entries = entries.astype(np.intp)  # NumPy would convert them for each column that they index
    if shard.early_links:
        entries = entries[shard.adopters.lists.place[entries] > 0]
    if not len(entries):
        return UserLinks([], [], [])
    pairs, early = shard.store.pairs, entries[shard.adopters.early_places(entries) > 0]
    is_popular = shard.adopters.degree.take(pairs.item[early]) > shard.cutoff
    found, lately_early = early[is_popular], []
    discoveries = shard.early_among(found[pairs.time_ns[found] >= from_ns]) if len(found) else []
    if most:
        young = early[~is_popular]
        lately_early = shard.early_among(young[np.argsort(pairs.time_ns[young])[-most:]])
    if not (shard.early_links and len(graded := shard.early_links.among(entries, from_ns))):
        return UserLinks(discoveries, [], lately_early)
    return UserLinks(discoveries, [shard.early_record(graded)], lately_early)
