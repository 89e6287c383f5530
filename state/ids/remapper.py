"""Carries ids between shards as numbers. Each text travels once, ahead of the numbers that stand for it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, grown
from .interner import Interner
from .routing import looked_up
from .texts import Texts


class DictionaryDelta(NamedTuple):
    """Texts, and the sender's numbers for them."""

    numbers: Array
    texts: Texts

    @classmethod
    def of(cls, names: Interner, numbers: Array) -> DictionaryDelta:
        return cls(numbers, names.texts(numbers))

    def take(self, rows: Array) -> DictionaryDelta:
        return DictionaryDelta(self.numbers[rows], self.texts.take(rows))


class IdRemapper:
    """One numbering for the ids of several senders.

    Given the `Interner` of an only sender it shares them, and needs neither deltas nor translation.
    """

    def __init__(self, shared: Interner | None = None) -> None:
        self.names = Interner() if shared is None else shared
        self._own_numbers: dict[int, Array] = {}

    def learn(self, sender: int, delta: DictionaryDelta | None) -> None:
        if delta is not None:
            own = self._own_numbers.get(sender, np.zeros(0, np.uint32))
            own = self._own_numbers[sender] = grown(own, int(delta.numbers.max(initial=0)) + 1)
            own[delta.numbers] = self.names.intern(delta.texts)

    def translate(self, sender: int, numbers: Array) -> Array:
        return looked_up(self._own_numbers[sender], numbers) if sender in self._own_numbers else numbers
