"""The records of a sweep through a log. A link is known by its event's row plus one, so that 0 can mean none."""

from typing import NamedTuple

import numpy as np

from ..ids.interner import MISSING
from ..native.arrays import Array

USER = np.dtype([("links", np.int32), ("early_links", np.int32), ("discoveries", np.int32)])

ITEM = np.dtype(
    [
        ("degree", np.int32),
        ("rank", np.uint32),  # its place in `Records.by_degree`
        ("first", np.uint32),  # these three are links
        ("last_early", np.uint32),
        ("last", np.uint32),
        ("latest_event", np.uint32),
        ("expired_through", np.uint32),  # an event
        ("popular", np.bool_),  # whether its early links stand as discoveries
    ],
    align=True,
)

LINK = np.dtype(
    [
        ("previous", np.uint32),  # these two are among its item's links
        ("next", np.uint32),
        ("stands", np.bool_),
        ("early", np.bool_),
        ("counts", np.bool_),  # for its user, as it does while it is within the window
    ],
    align=True,
)

PAIR = np.dtype(
    [
        ("latest", np.uint32),  # its link if it has one, and otherwise its last removal
        ("liked", np.bool_),
        ("left", np.bool_),  # removed at or after its first like, so that its link is at its last like
    ],
    align=True,
)

PROGRESS = np.dtype(
    [
        ("taken", np.int64),  # these three count events: taken in, out of the window, and past the retention
        ("aged", np.int64),
        ("lapsed", np.int64),
        ("links", np.int64),
        ("discoveries", np.int64),
        ("cutoff", np.int64),
    ]
)


class Rules(NamedTuple):
    early_count: int
    popular_fraction: float
    window_ns: int
    retain_ns: int
    """These two are 0 for none."""


class SortedLog(NamedTuple):
    """Events by time and then by tie-break hash."""

    user: Array
    item: Array
    time_ns: Array
    pair: Array
    liked: Array
    removed: Array


class Records(NamedTuple):
    progress: Array  # one row
    users: Array
    items: Array
    links: Array
    pairs: Array
    by_degree: Array  # all items, largest first
    above: Array  # by degree, how many items have a larger one


class Counts(NamedTuple):
    """For rows that each name a user and an item, how those stand."""

    user: Array
    """`USER` records."""
    surprisal: Array
    degree: Array
    popular: Array
    first_ns: Array
    """Of the item's first link."""
    adopters: Array
    """A row of the item's early adopters, and then `MISSING`."""
    adopter_surprisals: Array

    @classmethod
    def zeros(cls, rows: int, early_count: int) -> "Counts":
        user, surprisal, degree, popular, first_ns = (
            np.zeros(rows, dtype) for dtype in (USER, np.float64, np.int32, np.bool_, np.int64)
        )
        adopters = np.full((rows, early_count), MISSING, np.uint32)
        return cls(user, surprisal, degree, popular, first_ns, adopters, np.zeros(adopters.shape))
