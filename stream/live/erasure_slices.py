"""Hands an erasure to the engine a few ids at a time, so that the alerts of the same ticks are not held up."""

import time

from ...state.links.events import Subjects

_TICK_S = 0.015
_LEAST_IDS, _MOST_IDS = 4, 1000


class ErasureSlices:
    """An id costs microseconds in a small log and milliseconds in a large one, so the last tick sets the next size."""

    def __init__(self) -> None:
        self._users: list[str] = []
        self._items: list[str] = []
        self._size = _LEAST_IDS
        self._taken_at: float | None = None

    def __bool__(self) -> bool:
        return bool(self._users or self._items)

    def begin(self, subjects: Subjects) -> None:
        self._users, self._items, self._size = list(subjects.users), list(subjects.items), _LEAST_IDS

    def take(self) -> Subjects:
        ids, self._taken_at = self._users or self._items, time.monotonic()
        some, are_users = frozenset(ids[-self._size :]), ids is self._users
        del ids[-self._size :]
        if are_users and not ids:
            self._size, self._taken_at = _LEAST_IDS, None  # what users cost says nothing of items
        return Subjects(users=some) if are_users else Subjects(items=some)

    def tick_finished(self) -> None:
        if self._taken_at is not None:
            factor = min(_TICK_S / max(time.monotonic() - self._taken_at, 1e-6), 2)
            self._size, self._taken_at = min(max(int(self._size * factor), _LEAST_IDS), _MOST_IDS), None
