"""Makes one tick for a branch that is not sharded, out of the ratings of every shard."""

from dataclasses import replace

import numpy as np

from ...state.ids.remapper import IdRemapper
from ...state.links.events import Awards, Changes, Numbered
from ...state.links.netting import ordered
from ..discoverers.adopters import RatingNews
from ..engine.messages import TickHeader
from ..links.shard import ItemShard
from .protocol import BranchTick


class Gathering:
    """What it gives does not depend on the number of shards, but for the ids' numbers."""

    def __init__(self, only_shard: ItemShard | None) -> None:
        self._users = IdRemapper(only_shard.users if only_shard else None)
        self._items = IdRemapper(only_shard.items if only_shard else None)

    def tick(self, header: TickHeader, shards: list[RatingNews], awards: Awards | None) -> BranchTick:
        parts = []
        for sender, news in enumerate(shards):
            self._users.learn(sender, news.users)
            self._items.learn(sender, news.items)
            parts.append(Changes(*(self._translated(sender, x) for x in (news.changes.removed, news.changes.added))))
        users, items = self._users.names, self._items.names
        ratings, given = ordered(Changes.join(parts), users, items), np.concatenate([news.given for news in shards])
        return BranchTick(header.number, header.now_ns, header.mode, header.last, ratings, given, awards, users, items)

    def _translated(self, sender: int, half: Numbered) -> Numbered:
        return replace(
            half, user=self._users.translate(sender, half.user), item=self._items.translate(sender, half.item)
        )
