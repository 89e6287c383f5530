"""A set of 64-bit hashes in 8 bytes each."""

import numpy as np

from ..native.arrays import Array

_LONGEST_MERGE = 1 << 22  # more would be a pause


class HashSet:
    """Sorted runs, each merged into the one before when it has grown to half its length."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, hashes: Array) -> None:
        run = np.sort(hashes[~self.holds(hashes)])
        while self._runs and len(self._runs[-1]) <= min(2 * len(run), _LONGEST_MERGE - len(run)):
            run = np.sort(np.append(self._runs.pop(), run))
        if len(run):
            self._runs.append(run)

    def holds(self, hashes: Array) -> Array:
        found = np.zeros(len(hashes), np.bool_)
        for run in self._runs:
            found |= run[np.searchsorted(run, hashes).clip(max=len(run) - 1)] == hashes
        return found
