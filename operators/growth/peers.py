"""Keyed by user: weighs early links by their sittings, and adds them up by group of peers and by growth."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ...state.growth.exchange import merged
from ...state.growth.grid import Portion
from ...state.growth.outcomes import Outcomes
from ...state.growth.peers import PeerGroups, Sittings, Weighed
from ...state.ids.remapper import IdRemapper
from ...state.native.arrays import Array
from ..engine.messages import TickHeader


class Histograms(NamedTuple):
    groups: PeerGroups
    weights: Array


class Compared(NamedTuple):
    links: Weighed
    histograms: Histograms


class PeersStep:
    def __init__(self) -> None:
        self._sittings = Sittings()

    def __call__(
        self,
        header: TickHeader,
        portions: list[Portion],
        users: list[IdRemapper],
        shards: list[Outcomes],
        counts: list[Array],
    ) -> Compared:
        remapper = users[0]
        shards[:] = (each._replace(user=remapper.translate(sender, each.user)) for sender, each in enumerate(shards))
        links = merged(shards) if len(shards) > 1 else shards[0]
        groups = PeerGroups.of(portions[0], reduce(np.add, counts[1:], counts[0].copy()))
        weighed, weights = self._sittings.weigh(portions[0], links, groups, len(remapper.names))
        return Compared(weighed, Histograms(groups, weights))
