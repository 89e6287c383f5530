"""Releases the ids that nothing refers to any more."""

from collections import deque
from collections.abc import Callable

import numpy as np

from ..native.arrays import Array, distinct, grown
from .interner import Interner


class Recycler:
    """An id is retired in one tick and released in a later one, as the side branches trail and still read its text."""

    def __init__(self, ids: Interner) -> None:
        self._ids = ids
        self._retired: deque[tuple[int, Array]] = deque()
        self._retired_in = np.zeros(0, np.int64)  # by number, the last tick that retired it

    def retire(self, numbers: Array, tick: int, in_use: Callable[[Array], Array]) -> None:
        if len(numbers) and len(numbers := numbers[~in_use(numbers)]):
            self._retired_in = grown(self._retired_in, len(self._ids))
            self._retired_in[numbers] = tick
            self._retired.append((tick, numbers))

    def release(self, through_tick: int, in_use: Callable[[Array], Array]) -> Array:
        """Releases and returns those retired by this tick, unless they have come back."""
        due = [np.empty(0, np.uint32)]
        while self._retired and self._retired[0][0] <= through_tick:
            tick, numbers = self._retired.popleft()
            due.append(numbers[self._retired_in[numbers] == tick].astype(np.uint32))
        if len(due) == 1:
            return due[0]
        numbers = distinct(np.concatenate(due))
        released: Array = numbers[~in_use(numbers)]
        self._ids.release(released)
        return released
