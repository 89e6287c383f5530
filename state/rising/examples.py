"""The forecasts that the model learns from, of all shards, from their trigger until they have been learned."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from ..native.arrays import Array
from .features import FEATURES, MEASURES

_KEY = [("time_ns", np.int64), ("hash", np.uint64)]
MEASURED = np.dtype([*_KEY, ("clock", np.int64), ("measures", np.float32, (len(MEASURES),))], align=True)
OUTCOME = np.dtype([*_KEY, ("closes_ns", np.int64), ("gained", np.uint32), ("void", np.bool_)], align=True)
_EXAMPLE = np.dtype(
    [
        *_KEY,
        *((name, np.int64) for name in ("clock", "closes_ns", "gained")),
        ("features", np.float32, (len(FEATURES),)),
    ]
)


class Examples:
    """Both lists are by time and then by the hash of the item's id, whichever shards they came from."""

    def __init__(self) -> None:
        self.open, self.closed = np.zeros(0, _EXAMPLE), np.zeros(0, _EXAMPLE)

    def add(self, measured: Array, features: Array) -> None:
        if not len(measured):
            return
        new = np.zeros(len(measured), _EXAMPLE)
        new["time_ns"], new["hash"], new["clock"] = measured["time_ns"], measured["hash"], measured["clock"]
        new["features"] = features
        in_time = bisect_right(self.open["time_ns"], int(new["time_ns"][0]) - 1)
        self.open = _joined([self.open[:in_time], in_order([self.open[in_time:], new])])

    def close(self, outcomes: Array) -> Array:
        """Takes those of the oldest open examples, in order. Returns the examples that are not void."""
        passed, self.open = self.open[: len(outcomes)], self.open[len(outcomes) :]
        assert (passed["hash"] == outcomes["hash"]).all()
        passed["closes_ns"], passed["gained"] = outcomes["closes_ns"], outcomes["gained"]
        passed = passed.take(np.flatnonzero(~outcomes["void"]))
        self.closed = _joined([self.closed, passed])
        return passed

    def take(self, count: int) -> Array:
        """The oldest closed ones, which are then dropped."""
        taken, self.closed = self.closed[:count], self.closed[count:]
        return taken


def in_order(parts: Sequence[Array]) -> Array:
    """Records that have a `time_ns` and a `hash`, joined and sorted by those."""
    records = _joined(parts)
    return records.take(np.lexsort([np.ascontiguousarray(records[name]) for name in ("hash", "time_ns")]))


def _joined(parts: Sequence[Array]) -> Array:
    """As bytes, since NumPy copies records field by field."""
    if len(filled := [part for part in parts if len(part)]) < 2:
        return (filled or parts)[0]
    return np.concatenate([part.view(np.uint8) for part in filled]).view(parts[0].dtype)
