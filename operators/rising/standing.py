"""Keyed by user: keeps their records, and tells the items' shards how their adopters stood."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...state.ids.remapper import IdRemapper
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.rising.layout import Notes, UserNotes
from ...state.rising.users import Answers, UserStore, earlier_links
from ...state.rising.usual import Usual
from ..engine.messages import TickHeader
from .shard import as_ratios
from .triggers import Summary


class Reply(NamedTuple):
    """To one shard of items."""

    answers: Answers
    links_before: int
    earlier_links: Array
    """This shard's part of the link clock: as the tick began, and how much more by each time that was asked for."""


class Stood(NamedTuple):
    replies: Sequence[Reply]
    usual: Array
    records: pl.DataFrame | None
    """At a last tick."""


class StandingStep:
    """Other threads may call `described`."""

    def __init__(self, remapper: IdRemapper, horizon_ns: int) -> None:
        self._remapper, self._store, self._usual = remapper, UserStore(horizon_ns), Usual(horizon_ns)
        self._p = 0.0

    def __call__(
        self,
        header: TickHeader,
        shards: list[UserNotes],
        summaries: list[Summary],
        p: list[float],
        _counted: list[bool],
    ) -> Stood:
        """It follows the step `counts`, by which the remapper knows the tick's users."""
        usual = self._usual.advance([sums for summary in summaries for sums in summary.sums])
        notes, orders = self._merged(shards)
        # When catching up, the discoveries counted so far hold these links' future.
        last_p, self._p = math.nan if summaries[0].is_catching_up else self._p, p[0]
        links_before = self._store.links
        answers = self._store.advance(notes, len(self._remapper.names), usual, last_p)
        replies = [
            Reply(own, links_before, earlier_links(notes.links.time_ns, summary.adopted_ns))
            for own, summary in zip(_by_sender(answers, shards, orders), summaries, strict=True)
        ]
        return Stood(replies, usual, self._records() if header.last else None)

    def described(self, users: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Those of these users who have links."""
        names = self._remapper.names
        numbers = self._store.with_links(names.find(Texts.of(users)))
        picks, records = self._store.picks_and_records(numbers)
        rows = zip(names.texts(numbers).to_list(), picks.tolist(), as_ratios(records).tolist(), strict=True)
        return {user: {"early_picks": count, "record": record} for user, count, record in rows}

    def _records(self) -> pl.DataFrame:
        numbers = self._store.with_links()
        records = as_ratios(self._store.picks_and_records(numbers)[1])
        return pl.DataFrame({"user": self._remapper.names.texts(numbers).to_series(), "rising_record": records})

    def _merged(self, shards: list[UserNotes]) -> tuple[UserNotes, dict[str, Array]]:
        """In this shard's numbers and in time order. For each kind of note, also the rows that they came from."""
        if len(shards) == 1:
            return shards[0], {}
        merged, orders = [], {}
        for name, *parts in zip(UserNotes._fields, *shards, strict=True):
            own = [part._replace(user=self._remapper.translate(sender, part.user)) for sender, part in enumerate(parts)]
            notes = Notes.join(own)
            orders[name] = np.argsort(notes.time_ns, kind="stable")  # which merges the senders' runs
            merged.append(notes.take(orders[name]))
        return UserNotes(*merged), orders


def _by_sender(answers: Answers, shards: list[UserNotes], orders: dict[str, Array]) -> list[Answers]:
    if len(shards) == 1:
        return [answers]

    def split(column: Array, name: str) -> list[Array]:
        ends = np.cumsum([len(getattr(notes, name).user) for notes in shards])
        return np.split(placed([column], [orders[name]]), ends[:-1])

    columns = split(answers.idle, "adoptions"), split(answers.standing, "triggers"), split(answers.evidence, "triggers")
    return list(map(Answers, *columns))


def placed(parts: Sequence[Array], rows: Sequence[Array]) -> Array:
    """The parts as one array, in which they have these rows. An only part may come without."""
    if not rows:
        return parts[0]
    every = np.concatenate(rows)
    source = np.empty(len(every), np.int64)
    source[every] = np.arange(len(every))
    return (np.concatenate(parts) if len(parts) > 1 else parts[0]).take(source, axis=0)
