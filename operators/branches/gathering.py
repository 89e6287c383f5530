"""Makes one tick for the side branches out of the changes of every shard."""

from dataclasses import replace

import numpy as np

from ...state.ids.remapper import IdRemapper
from ...state.links.events import Awards, Changes, Numbered
from ...state.links.holdings import Holdings
from ...state.links.netting import ordered
from ...state.native.arrays import distinct
from ..discoverers.adopters import BranchNews
from ..engine.messages import TickHeader
from ..engine.ticks import Totals
from ..links.shard import ItemShard
from .protocol import BranchTick, UserChanges


class Gathering:
    """What it gives does not depend on the number of shards, but for the ids' numbers."""

    def __init__(self, only_shard: ItemShard | None) -> None:
        self._users = IdRemapper(only_shard.users if only_shard else None)
        self._items = IdRemapper(only_shard.items if only_shard else None)
        self._user_holdings, self._item_holdings = Holdings(), Holdings()

    def tick(self, header: TickHeader, shards: list[BranchNews], totals: Totals, awards: Awards | None) -> BranchTick:
        for sender, news in enumerate(shards):
            self._users.learn(sender, news.users)
            self._items.learn(sender, news.items)
        users, items = self._users.names, self._items.names
        links = ratings = ordered(self._joined([news.links for news in shards]), users, items)
        if any(news.ratings is not news.links for news in shards):
            ratings = ordered(self._joined([news.ratings for news in shards]), users, items)
        found = self._joined([news.discoveries for news in shards])
        given = [news.given_ratings for news in shards if news.given_ratings is not None]
        old_items = [self._items.translate(sender, news.old_items) for sender, news in enumerate(shards)]

        halves = links.added, links.removed, found.added, found.removed
        changes = UserChanges(
            np.concatenate([half.user for half in halves]),
            np.repeat(np.array([1, -1, 0, 0], np.int32), list(map(len, halves))),
            np.repeat(np.array([0, 0, 1, -1], np.int32), list(map(len, halves))),
        )
        went, came = (links.removed, ratings.removed), (links.added, ratings.added)
        return BranchTick(
            number=header.number,
            now_ns=header.now_ns,
            mode=header.mode,
            last=header.last,
            link_changes=links,
            rating_changes=ratings,
            given_ratings=np.concatenate(given) if given else None,
            changes=changes,
            retired_users=self._user_holdings.change([x.user for x in went], [x.user for x in came], len(users)),
            retired_items=self._item_holdings.change([x.item for x in went], [x.item for x in came], len(items)),
            returned_items=distinct(np.concatenate(old_items)),
            totals=totals,
            awards=awards,
            users=users,
            items=items,
        )

    def _joined(self, by_sender: list[Changes]) -> Changes:
        def translated(sender: int, half: Numbered) -> Numbered:
            user, item = self._users.translate(sender, half.user), self._items.translate(sender, half.item)
            return replace(half, user=user, item=item)

        parts = [Changes(translated(n, each.removed), translated(n, each.added)) for n, each in enumerate(by_sender)]
        return Changes.join(parts)
