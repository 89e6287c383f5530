"""What the feed tells the steps of a tick."""

from collections.abc import Sequence
from typing import NamedTuple

from ...state.ids.texts import Texts
from ...state.links.events import Awards, Subjects
from ...state.native.arrays import Array
from ..catalog.catalog import CatalogNews
from .ticks import Mode, Share


class TickHeader(NamedTuple):
    """What every step knows of the tick."""

    number: int
    now_ns: int
    from_ns: int
    """Earlier links do not count for their users."""
    mode: Mode
    save: bool
    settle: bool
    refresh: bool
    last: bool
    branches_done: int
    """The side branches have finished every tick up to this one."""
    bin_shift: int
    """That of the timeline of links as the tick begins, so that shards report in bins no narrower."""
    fingerprint: int
    """Of the settings, which all processes must share."""


class StoreOrders(NamedTuple):
    """What a tick has for the link store."""

    cuts_ns: Array | None
    coming_events: int
    """For each shard."""
    erase: Subjects | None
    expired_hashes: Array | None
    catalog_news: CatalogNews | None

    def by_shard(self, shards: int) -> list["StoreOrders"]:
        if self.catalog_news is None:
            return [self] * shards
        return [self._replace(catalog_news=news) for news in self.catalog_news.by_shard(shards)]


class Admitted(NamedTuple):
    """The output of the feed."""

    mode: Mode
    shares: Sequence[Share | None]
    orders: StoreOrders
    awards: Awards | None
    alerting: Texts
    """The users whose discoverer alert is open as the tick begins."""
