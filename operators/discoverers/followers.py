"""Keyed by item: what else the followers of a user who is about to alert have linked to."""

from typing import TypeAlias

import numpy as np

from ...state.growth.captives import CAPTIVE_SHARE, shared_links
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ..engine.messages import TickHeader
from ..links.shard import ItemShard
from .evidence import BEST_LINKS, Following

Overlaps: TypeAlias = dict[str, Array]
"""By user, two rows with a column for each follower: their links, and those of them that the user shares."""


class FollowersStep:
    def __init__(self, shard: ItemShard) -> None:
        self._shard = shard

    def __call__(self, header: TickHeader, shards: list[dict[str, Following]]) -> Overlaps:
        overlaps = {}
        for user in {user for each in shards for user in each}:
            parts = [each[user] for each in shards if user in each]
            best = sorted(followed for part in parts for followed in part.best)[:BEST_LINKS]
            seen, followers = self._shard.known(Texts.of(name for followed in best for name in followed.followers))
            links = sum(part.links for part in parts)
            overlaps[user] = np.zeros((2, len(seen)), np.int64)
            own = self._shard.known(Texts.of([user]))[1]
            overlaps[user][:, seen] = shared_links(self._shard.store, own, followers, links)
        return overlaps


def captives(user: str, shards: list[Overlaps]) -> tuple[int, int]:
    """How many of those who followed the user do little else, and how many were looked at."""
    links, shared = np.sum([each[user] for each in shards], axis=0)
    return int(np.count_nonzero(shared >= CAPTIVE_SHARE * links)), len(links)
