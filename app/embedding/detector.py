"""The engine as a Python object."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from functools import partial
from time import monotonic
from typing import Any, TypeAlias, cast, get_args

import polars as pl

from ..operators.alerts.erasure import redacted
from ..operators.discoverers.ranking import Order
from ..operators.engine.ticks import Outcome
from ..operators.perceptive.settings import PerceptiveSettings
from ..queries.answers import Alert, Item, Score, Status, User
from ..queries.views import Views
from ..state.errors import FirstlightError
from ..state.links.events import Subjects
from ..stream.formats.awards import read_awards
from ..stream.formats.batch import Faults
from ..stream.formats.settings import ReadSettings
from .erasures import Erasures, without_mentions
from .intake import Reject, ValueReader, ValuesRead, as_json, column_from
from .scorer import Scorer, embedded_settings

Id: TypeAlias = str | int


class Detector:
    """Takes events and returns alerts. `settings` are the command's flags, such as `min_rating=4`.

    Single events are gathered, and scored when `batch_size` are waiting or when one arrives `max_wait` seconds or
    more after the last scoring. With `max_wait=None` only the count matters, so the same calls give the same alerts.

    Any question first scores what is waiting. Each alert is returned once, by the next `add...` or `flush`.
    Threads may share a detector.
    """

    def __init__(self, *, batch_size: int = 5000, max_wait: float | None = 0.02, **settings: Any) -> None:
        if batch_size < 1 or (max_wait or 0) < 0:
            raise FirstlightError("batch_size must be 1 or more, and max_wait must not be negative")
        self._batch_size, self._max_wait = batch_size, float("inf") if max_wait is None else max_wait
        self._settings = embedded_settings(settings)
        self._intake, self._scorer = ValueReader(self._settings), Scorer(self._settings)
        self._views = Views(self._scorer.engine)
        self._erasures = Erasures()
        self._tuples: list[tuple[Any, Any, Any, Any]] = []
        self._removals: list[int] = []  # places in `_tuples`
        self._records: list[bytes] = []
        self._alerts: list[Alert] = []
        self._due_at = float("inf") if max_wait is None else 0.0
        self._is_grading = False
        self._lock = threading.Lock()
        self.rejected: list[Reject] = []
        """What could not be made an event, and why. Clear it when you have dealt with them."""

    def add(self, user: Id, item: Id, timestamp: float | str | date, rating: float | None = None) -> list[Alert]:
        """Take one event. The time is a Unix time, a `datetime` (UTC if it has no zone) or ISO 8601 text."""
        with self._lock:
            self._tuples.append((user, item, timestamp, rating))
            return self._alerts_so_far(len(self._tuples))

    def remove(self, user: Id, item: Id, timestamp: float | str | date) -> list[Alert]:
        """Withdraw a link, as an un-like does. It may come before or after the event that it undoes."""
        with self._lock:
            self._removals.append(len(self._tuples))
            self._tuples.append((user, item, timestamp, None))
            return self._alerts_so_far(len(self._tuples))

    def add_record(self, record: Mapping[str, Any] | bytes | str) -> list[Alert]:
        """Take one event as a dictionary or as JSON, with its fields found as they are in a Kafka value."""
        with self._lock:
            self._records.append(as_json(record))
            return self._alerts_so_far(len(self._records))

    def add_table(self, table: Any) -> list[Alert]:
        """Score a pandas, Polars or Arrow table, or a log file, in one step. Its rows may be in any order."""
        with self._settled():
            events, rejects = self._intake.of_table(table)
            self.rejected += rejects
            self._note(self._scorer.advance(self._erasures.admit(events, is_history=True)))
            self._finish_grading()
            self._intake.fit.report_unmatched()
            return self._hand_over()

    def add_awards(self, path: str | os.PathLike[str]) -> list[Alert]:
        """Take more awards from a file. The detector must have been made with `awards=`."""
        if not self._settings[PerceptiveSettings].enabled:
            raise FirstlightError("this detector was made without awards=, so it has not kept the ratings")
        with self._settled():
            self._note(self._scorer.advance(awards=read_awards(path, self._settings[ReadSettings])))
            return self._hand_over()

    def forget(self, *, users: Id | Iterable[Id] = (), items: Id | Iterable[Id] = ()) -> list[Alert]:
        """Erase users and items with their links and alerts. Their events so far stay out if they are given again."""
        subjects = Subjects(_subject_ids(users), _subject_ids(items))
        with self._settled():
            self._erasures.add(subjects)
            self._alerts = [cast(Alert, kept) for each in self._alerts if (kept := redacted(dict(each), subjects))]
            self.rejected[:] = without_mentions(self.rejected, subjects)
            self._note(outcome := self._scorer.advance(erase=subjects))
            while outcome.erasing:
                self._note(outcome := self._scorer.advance())
            self._views.history.erase(subjects)
            return self._hand_over()

    def event_types(self) -> dict[str, dict[str, Any]]:
        """The types that records and tables have had, each with its count and how it was taken."""
        with self._settled():
            return self._intake.decoder.types.summary()

    def flush(self) -> list[Alert]:
        """Score what is waiting, and return every alert not yet returned. Call it when your source goes quiet."""
        with self._settled():
            self._finish_grading()
            self._intake.fit.report_unmatched()
            return self._hand_over()

    def status(self) -> Status:
        """Totals and thresholds."""
        with self._settled():
            return self._views.status()

    def top_users(self, limit: int = 20, order: Order = "surprisal") -> list[Score]:
        """By `surprisal`, by `growth` evidence, or those who are `alerting` and then those closest to it."""
        if order not in get_args(Order):
            raise FirstlightError(f"order must be one of {', '.join(get_args(Order))}")
        with self._settled():
            return self._views.top_users(limit, order)["users"] if limit > 0 else []

    def scores(self, users: Iterable[Id]) -> dict[str, Score]:
        """By id as text, in the order given. Users who have no links are left out."""
        if isinstance(users, str):
            raise FirstlightError("scores takes a list of users; for one, call user")
        with self._settled():
            return {row["user"]: row for row in self._views.scores(_as_text(users))["users"]}

    def user(self, user: Id, links: int = 0) -> User | None:
        """Scores, evidence and alerts, and up to `links` of the latest links. None for a user who has no links."""
        with self._settled():
            return self._views.user(_as_text([user])[0], links)

    def item(self, item: Id) -> Item | None:
        """Degree, early adopters and forecast. None for an item that has no links."""
        with self._settled():
            return self._views.item(_as_text([item])[0])

    def rising(self, limit: int = 20) -> list[dict[str, Any]]:
        """Open forecasts, most probable first. Needs `rising=True`."""
        with self._settled():
            return self._views.rising(limit)["items"]

    def users(self) -> pl.DataFrame:
        """Every user, as in users.jsonl. Like the end of a replay, this refreshes the thresholds."""
        with self._settled():
            outcome = self._scorer.advance(last=True)
            self._note(outcome)
        assert outcome.tables is not None
        return outcome.tables.users

    def _alerts_so_far(self, waiting: int) -> list[Alert]:
        if waiting >= self._batch_size or monotonic() >= self._due_at:
            self._score_waiting()
        return self._hand_over()

    def _hand_over(self) -> list[Alert]:
        alerts, self._alerts = self._alerts, []
        return alerts

    @contextmanager
    def _settled(self) -> Iterator[None]:
        with self._lock:
            self._score_waiting()
            if self._is_grading:  # so that a caller who only asks does not get stale answers for good
                self._note(self._scorer.advance())
            yield

    def _finish_grading(self) -> None:
        """Ends the pass over the early links, and the next one if the events that came meanwhile make it due."""
        while self._is_grading:
            self._note(self._scorer.advance())

    def _score_waiting(self) -> None:
        if self._tuples:
            tuples, removals, self._tuples, self._removals = self._tuples, self._removals, [], []
            self._score(partial(self._intake.of_tuples, removals=removals), tuples)
        if self._records:
            records, self._records = self._records, []
            self._score(self._intake.of_records, records)

    def _score(self, read: Callable[[list[Any]], ValuesRead], values: list[Any]) -> None:
        try:
            events, rejects = read(values)
        except FirstlightError as error:
            self.rejected += [Reject(value, str(error)) for value in values]
            raise
        self.rejected += rejects
        self._note(self._scorer.advance(self._erasures.admit(events, is_history=False)))

    def _note(self, outcome: Outcome) -> None:
        self._views.record(outcome)
        self._is_grading = outcome.grading
        self._alerts += cast(list[Alert], outcome.alerts)
        self._due_at = monotonic() + self._max_wait


def _subject_ids(ids: Id | Iterable[Id]) -> frozenset[str]:
    texts = frozenset(_as_text(ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]))
    if "" in texts:
        raise FirstlightError("an id to forget is empty, or is neither text nor a number")
    return texts


def _as_text(ids: Iterable[Id]) -> list[str]:
    """Spelled as they are in events, so that 42 and "42" are one. No user or item has the empty id."""
    values: list[object] = list(ids)
    return column_from(values, "user", Faults(len(values))).cast(pl.String).fill_null("").to_list()
