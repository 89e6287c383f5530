"""What every part of a backtest is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from ..operators.engine.ticks import Alert
from ..operators.settings import ScoringSettings
from ..operators.units import counted
from ..output.result import Result
from ..state.growth.scales import PLACES
from ..state.links.index import LinkIndex
from ..state.native.arrays import Array
from .looks import ScoresAt, looks_at
from .past_lists import PastList
from .peers import Peers
from .reruns import Reruns

Section: TypeAlias = dict[str, Any]
"""A part of backtest.json, in plain JSON values."""

LOOKS = 20


class TooLittle(Exception):
    """The log cannot support a section. The message is a sentence, for the report, saying what is missing."""


@dataclass(frozen=True)
class Study:
    reruns: Reruns
    is_new: Array
    """For each item, whether the default rule takes it to have been born within the log."""
    horizon_ns: int
    replay: Result
    summary: dict[str, Any]
    users: pl.DataFrame
    """These two are the replay's, but of the whole log even if the replay let old links go."""
    past_lists: list[PastList]
    forecasts: pl.DataFrame
    """With what came of each."""

    @property
    def index(self) -> LinkIndex:
        return self.reruns.index

    @property
    def scoring(self) -> ScoringSettings:
        return self.reruns.scoring

    @cached_property
    def looks(self) -> list[ScoresAt]:
        """The scores as they stood at equal shares of the links. The last is the end of the log."""
        return [*looks_at(self.index, self.scoring, np.unique(self.times_at(np.arange(1, LOOKS + 1) / LOOKS)))]

    @cached_property
    def early(self) -> Array:
        """For each link, whether it is early."""
        return self.index.place <= self.scoring.early_count

    @cached_property
    def discovery(self) -> Array:
        """For each link, whether it is a discovery at the end of the log."""
        discovery = np.zeros(len(self.index), np.bool_)
        discovery[self.looks[-1].discoveries] = True
        return discovery

    @property
    def matured_ns(self) -> int:
        """The last time that has a whole horizon after it."""
        return int(self.index.time_ns[-1]) - self.horizon_ns

    @cached_property
    def category(self) -> Array:
        """For each item, a number from 1, or 0 if it has none."""
        if not self.reruns.catalog:
            return np.zeros(len(self.index.items), np.int64)
        known = self.reruns.catalog.look_up(self.index.every_item(), ["category"])
        return known["category"].cast(pl.String).rank("dense").fill_null(0).cast(pl.Int64).to_numpy()

    @cached_property
    def matured_links(self) -> Array:
        """Those among their items' first, with a whole horizon after them."""
        places = self.index.place[: self.index.links_until(self.matured_ns)]
        return np.flatnonzero(places <= max(PLACES, self.scoring.early_count))

    @cached_property
    def peers(self) -> Peers:
        """Items as they stood at each of the `matured_links`."""
        index, links = self.index, self.matured_links
        return Peers(index, self.category, index.item[links], index.time_ns[links], self.horizon_ns)

    def firing(self, kind: str) -> list[Alert]:
        return [each for each in self.replay.alert_records if (each["kind"], each["status"]) == (kind, "firing")]

    def times_at(self, shares: Array) -> Array:
        """When each of these shares of the links had been made."""
        times_ns: Array = self.index.time_ns[np.ceil(shares * len(self.index)).astype(np.int64) - 1]
        return times_ns

    def look_at(self, share: float) -> ScoresAt:
        """The first look that has seen this share of the links."""
        return next(look for look in self.looks if look.totals.links >= share * len(self.index))

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.scoring.seed)

    def need_discoveries(self) -> None:
        if not self.summary["discoveries"]:
            raise TooLittle(
                f"No item is popular, so nobody has a discovery. An item must stand clear in the top "
                f"{100 * self.scoring.popular_fraction:g}% by links, and the log has "
                f"{counted(len(self.index.items), 'item')}. Use a longer log or a larger --popular-fraction."
            )
