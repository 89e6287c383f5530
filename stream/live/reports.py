"""What a worker tells the feed. Its events stay with it until a tick orders them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.ids.texts import Texts
from ...state.links.events import Events
from ...state.native.arrays import Array
from ..kafka.cluster import Partition
from ..kafka.decoding import RejectedRecord
from ..storage.progress import GuardProgress, TopicProgress
from .watermark import telling_rows


class Arrivals(NamedTuple):
    """The arguments of `Watermark.observe`. Only a sample of many times travels to another process."""

    time_ns: Array
    partitions: Sequence[Partition]
    origins: Array

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        rows = telling_rows(self.time_ns, self.origins)
        return type(self), (self.time_ns[rows], self.partitions, self.origins[rows])


class Categories(NamedTuple):
    """Events for the catalogue. Only each item's first and last that name a category travel to another process."""

    events: Events

    def __reduce__(self) -> tuple[type[Self], tuple[Events]]:
        events = self.events
        columns = {"item": events.item.to_series(), "category": events.categories().to_series()}
        named = pl.DataFrame(columns | {"time_ns": events.time_ns}).filter(pl.col("category") != "")
        item = pl.col("item")
        kept = named.sort("time_ns", "category").filter(item.is_first_distinct() | item.is_last_distinct())
        items, categories = (Texts.from_series(kept[name]) for name in columns)
        nobody = Texts.of([""]).take(np.zeros(len(kept), np.uint32))
        return type(self), (Events(nobody, items, kept["time_ns"].to_numpy(), category=categories),)


class Batch(NamedTuple):
    """Stands for events that a worker holds."""

    share: int
    """Of the state folder: that of the worker's process."""
    worker: int
    number: int
    events: int
    size_bytes: int
    newest_ns: int
    categories: Categories | None

    @property
    def key(self) -> tuple[int, int]:
        return self.worker, self.number


class Position(NamedTuple):
    """How far a worker has read its partitions."""

    topics: dict[str, TopicProgress]
    guard: GuardProgress
    remembered: dict[str, Any]
    """The decoder's, or empty until the settings have fitted the topic."""
    mapping: str
    busy: set[Partition]
    caught_up: bool
    in_doubt: bool
    """Whether all that was read so far was rejected, so that its offsets must not be stored."""
    problem: str | None
    """Why a batch that has been read cannot be decoded yet."""


@dataclass
class Report:
    """All that a worker has read since its last."""

    position: Position = field(init=False)
    batches: list[Batch] = field(default_factory=list)
    rejects: list[RejectedRecord] = field(default_factory=list)
    """Only those that no earlier run has recorded."""
    arrivals: list[Arrivals] = field(default_factory=list)
    accepted: int = 0
    """Events, with those that were then screened out."""
    skipped: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    failure: FirstlightError | None = None
    """Why nothing more may be read. What came before is sound: checkpoint it, and then raise this."""
