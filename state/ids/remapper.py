"""Carries ids between shards as numbers. Each text travels once, ahead of the numbers that stand for it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..native.arrays import Array, grown
from .interner import Names
from .routing import looked_up
from .texts import Texts


class Introductions(NamedTuple):
    """Texts, and the sender's numbers for them."""

    numbers: Array
    texts: Texts

    @classmethod
    def of(cls, names: Names, numbers: Array) -> Introductions:
        return cls(numbers, names.texts(numbers))

    def take(self, rows: Array) -> Introductions:
        return Introductions(self.numbers[rows], self.texts.take(rows))


class Directory:
    """One numbering for the ids of several senders.

    Given the `Names` of an only sender it shares them, and needs neither introductions nor translation.
    """

    def __init__(self, shared: Names | None = None) -> None:
        self.names = Names() if shared is None else shared
        self._own_numbers: dict[int, Array] = {}

    def learn(self, sender: int, introductions: Introductions | None) -> None:
        if introductions is not None:
            own = self._own_numbers.get(sender, np.zeros(0, np.uint32))
            own = self._own_numbers[sender] = grown(own, int(introductions.numbers.max(initial=0)) + 1)
            own[introductions.numbers] = self.names.intern(introductions.texts)

    def translate(self, sender: int, numbers: Array) -> Array:
        return looked_up(self._own_numbers[sender], numbers) if sender in self._own_numbers else numbers
