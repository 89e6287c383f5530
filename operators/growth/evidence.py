"""Keyed by user: turns their links' payoffs into evidence."""

from typing import NamedTuple

import numpy as np

from ...state.growth.evidence import GrowthEvidence
from ...state.growth.grid import Portion
from ...state.growth.peers import Weighed
from ...state.growth.threshold import LEAST_EVIDENCE, LEAST_SITTINGS
from ...state.ids.remapper import IdRemapper
from ...state.native.arrays import Array
from ..engine.messages import TickHeader


class Tested(NamedTuple):
    """A shard's users at the end of a pass."""

    users: int
    evidence: Array
    """Of those who may pass."""


class GrowthStep:
    def __init__(self, evidence: GrowthEvidence) -> None:
        self._evidence = evidence

    def __call__(
        self,
        header: TickHeader,
        portions: list[Portion],
        users: list[IdRemapper],
        links: list[Weighed],
        payoffs: list[Array],
    ) -> Tested | None:
        evidence, count = self._evidence, len(users[0].names)
        if portions[0].begins:
            evidence.begin(count)
        evidence.add(links[0], payoffs[0])
        if not portions[0].ends:
            return None
        evidence.finish(count)
        tested = evidence.latest.evidence[:count][evidence.latest.sittings[:count] >= LEAST_SITTINGS]
        return Tested(len(tested), tested[np.flatnonzero(tested >= LEAST_EVIDENCE)])
