"""The engine as a Python object."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, Self, TypeAlias, cast, get_args

import polars as pl

from ..config.settings import Settings
from ..operators.alerts.erasure import redacted
from ..operators.discoverers.ranking import Order
from ..operators.engine.ticks import Outcome
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.picking.now import picking_now
from ..operators.settings import ScoringSettings
from ..output.result import with_datetimes
from ..point_in_time.columns import present_features
from ..point_in_time.frames import Frame
from ..queries.answers import Alert, Item, Judged, Score, Status, User
from ..queries.views import Ahead, Views
from ..state.errors import FirstlightError
from ..state.links.events import Events, Subjects
from ..stream.formats.awards import read_awards
from ..stream.formats.batch import Faults
from ..stream.formats.catalog import read_catalog
from ..stream.formats.settings import ReadSettings
from ..stream.formats.times import Convention
from ..stream.storage.detector_writer import DetectorKeeper
from ..stream.storage.manifest import Manifest
from ..stream.storage.progress import Progress
from ..stream.storage.snapshot import Snapshot
from ..stream.storage.tombstones import Tombstones
from .cataloguing import KeptCatalog, first_entries
from .erasures import Erasures, without_mentions
from .intake import Reject, ValueReader, ValuesRead, as_json, column_from, plain_id
from .journal import Journal
from .preview import Preview
from .saving import EXTRAS, Extras, as_stored, check_replaceable, open_saved
from .scorer import Scorer, embedded_settings

Id: TypeAlias = str | int

_MOST_PREVIEWED = 100  # users in one question; for more, a tick is quicker


class Detector:
    """Takes events and returns alerts. `settings` are the command's flags, such as `min_rating=4`.

    Single events are gathered, and scored when `batch_size` are waiting or when one arrives `max_wait` seconds or
    more after the last scoring. With `max_wait=None` only the count matters, so the same calls give the same alerts.

    An answer covers every event given. Each alert is returned once, by the next `add...` or `flush`.
    Threads may share a detector.
    """

    def __init__(
        self, *, batch_size: int = 5000, max_wait: float | timedelta | None = 0.02, catalog: Any = None, **settings: Any
    ) -> None:
        self._start(embedded_settings(settings), batch_size, max_wait, catalog)

    @classmethod
    def load(
        cls,
        state: str | os.PathLike[str],
        *,
        batch_size: int = 5000,
        max_wait: float | timedelta | None = 0.02,
        catalog: Any = None,
        **settings: Any,
    ) -> Self:
        """From a state folder that `save`, a replay or a run wrote, with its settings unless others are given."""
        snapshot, validated = open_saved(Path(state), settings)
        detector = cls.__new__(cls)
        detector._start(validated, batch_size, max_wait, catalog, snapshot)
        detector._folders[Path(state).resolve()] = snapshot.manifest
        return detector

    def _start(
        self,
        settings: Settings,
        batch_size: int,
        max_wait: float | timedelta | None,
        catalog: Any,
        saved: Snapshot | None = None,
    ) -> None:
        max_wait = max_wait.total_seconds() if isinstance(max_wait, timedelta) else max_wait
        if batch_size < 1 or (max_wait or 0) < 0:
            raise FirstlightError("batch_size must be 1 or more, and max_wait must not be negative")
        self._batch_size, self._max_wait = batch_size, float("inf") if max_wait is None else max_wait
        retain_ns, models = settings[ScoringSettings].retain_ns, saved.models() if saved else {}
        progress, extras = saved.manifest.progress if saved else Progress(), Extras.decoded(models.get(EXTRAS))
        self._settings, self._award_files = settings, list(extras.award_files)
        self._journal = Journal.of(saved, retain_ns) if saved else Journal(None, retain_ns)
        self._intake = ValueReader(settings, progress.remembered, Convention(**extras.times))
        sent = self._journal.alerts()
        more_awards = [read_awards(path, settings[ReadSettings]) for path in self._award_files]
        self._catalog = KeptCatalog(first_entries(catalog, settings, saved))
        self._scorer = Scorer(settings, sent, models, self._journal.dropped, more_awards, self._catalog.catalog)
        self._views = Views(self._scorer.engine, sent)
        self._preview: Preview | None = None  # of the first of `_tuples`
        self._erasures = Erasures(saved.tombstones if saved else None, progress.now_ns)
        self._folders: dict[Path, Manifest] = {}  # each as this detector last read or wrote it
        self._tuples: list[tuple[Any, Any, Any, Any]] = []
        self._removals: list[int] = []  # places in `_tuples`
        self._records: list[bytes] = []
        self._alerts: list[Alert] = []
        self._due_at = float("inf") if max_wait is None else 0.0
        self._is_grading = False
        self._lock = threading.Lock()
        self.rejected: list[Reject] = []
        """What could not be made an event, and why. Clear it when you have dealt with them."""
        if saved:
            self._scorer.restore(self._journal.stored().ticks)
            self._advance()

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
            self._advance(self._erasures.admit(events, is_history=True))
            self._finish_grading()
            self._intake.fit.report_unmatched()
            return self._hand_over()

    def add_awards(self, path: str | os.PathLike[str]) -> list[Alert]:
        """Take more awards from a file. The detector must have been made with `awards=`."""
        if not self._settings[PerceptiveSettings].enabled:
            raise FirstlightError("this detector was made without awards=, so it has not kept the ratings")
        with self._settled():
            self._advance(awards=read_awards(path, self._settings[ReadSettings]))
            if (file := str(Path(path).absolute())) not in self._award_files:
                self._award_files.append(file)
            return self._hand_over()

    def add_catalog(self, catalog: Any) -> list[Alert]:
        """Take more names and categories from a table or a file. Each row replaces its item's entry."""
        with self._settled():
            self._catalog.add(read_catalog(catalog, self._settings[ReadSettings]))
            self._advance()
            return self._hand_over()

    def forget(self, *, users: Id | Iterable[Id] = (), items: Id | Iterable[Id] = ()) -> list[Alert]:
        """Erase users and items with their links and alerts. Their events so far stay out if they are given again."""
        subjects = Subjects(_subject_ids(users), _subject_ids(items))
        with self._settled():
            self._erasures.add(subjects)
            self._catalog.erase(subjects.items)
            self._alerts = [cast(Alert, kept) for each in self._alerts if (kept := redacted(dict(each), subjects))]
            self.rejected[:] = without_mentions(self.rejected, subjects)
            outcome = self._advance(erase=subjects)
            while outcome.erasing:
                outcome = self._advance()
            self._journal.erase(subjects)
            self._views.erase(subjects)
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

    def save(self, state: str | os.PathLike[str], *, overwrite: bool = False) -> list[Alert]:
        """Flush, and write a state folder for `load`, `run` or `explain`.

        It replaces a state that this detector saved or loaded, unless that has changed since. Others take `overwrite`.
        """
        path = Path(state).resolve()
        with self._settled(), DetectorKeeper(Path(state)) as folder:
            check_replaceable(folder, self._folders.get(path), overwrite)
            self._finish_grading()
            journal, scorer = self._journal, self._scorer
            journal.sweep()
            stored = journal.stored()
            tombstones = Tombstones({**stored.tombstones.contents, **self._erasures.tombstones.contents})
            extras = Extras(self._award_files, asdict(self._intake.times.convention))
            folder.replace_all(
                replace(stored, tombstones=tombstones),
                Progress(
                    now_ns=scorer.now_ns, recent_ns=scorer.recent_ns, remembered=self._intake.decoder.remembered()
                ),
                journal.alerts(),
                journal.dropped,
                scorer.models() | {EXTRAS: extras.encoded()},
                as_stored(self._settings) | {"catalog": None},  # its entries are stored instead
                self._catalog.to_save(tombstones.expired_hashes(), scorer.engine.item_shards[0]),
            )
            self._folders[path] = folder.manifest
            return self._hand_over()

    def status(self) -> Status:
        """Totals and thresholds."""
        with self._settled():
            return self._views.status()

    def top_users(self, limit: int = 20, order: Order = "surprisal") -> list[Judged]:
        """By `surprisal`, by `growth` evidence, or those who are `alerting` and then those closest to it."""
        if order not in get_args(Order):
            raise FirstlightError(f"order must be one of {', '.join(get_args(Order))}")
        with self._settled():
            return self._views.top_users(limit, order)["users"] if limit > 0 else []

    def scores(self, users: Iterable[Id]) -> dict[str, Score]:
        """By id as text, in the order given. Users who have no links are left out."""
        if isinstance(users, str):
            raise FirstlightError("scores takes a list of users; for one, call user")
        asked = _as_text(users)
        with self._lock:
            preview = self._previewed() if len(asked) <= _MOST_PREVIEWED else None
            if preview and (rows := preview.rows(asked)) is not None:
                return cast(dict[str, Score], rows)
            self._settle()
            return {row["user"]: row for row in self._views.scores(asked)["users"]}

    def user(self, user: Id, links: int = 0) -> User | None:
        """Scores, evidence and alerts, and up to `links` of the latest links. None for a user who has no links."""
        (asked,) = _as_text([user])
        with self._lock:
            preview = None if links else self._previewed()
            if preview and preview.keeps_evidence_of(asked) and preview.rows([asked]) is not None:
                ahead = Ahead(self._scorer.now_ns_after(preview.times_ns), preview.totals(), preview.added(asked))
                with preview.degrees_raised():
                    return self._views.user(asked, 0, ahead)
            self._settle()
            return self._views.user(asked, links)

    def item(self, item: Id) -> Item | None:
        """Degree, early adopters and forecast. None for an item that has no links."""
        with self._settled():
            return self._views.item(_as_text([item])[0])

    def features(self, frame: Any) -> Any:
        """`firstlight.features` for serving: the same columns, from every event given so far.

        The rows' times only set the items' ages. Without a column of them, ages are as of the event clock.
        """
        rows = Frame(frame, self._settings[ReadSettings])
        with self._settled():
            columns = present_features(self._scorer.engine, rows, self._scorer.now_ns)
        return rows.with_columns(columns)

    def rising(self, limit: int = 20) -> list[dict[str, Any]]:
        """Open forecasts, most probable first. Needs `rising=True`."""
        with self._settled():
            return self._views.rising(limit)["items"]

    def picking_now(self, limit: int | None = None, category: str | Iterable[str] = ()) -> pl.DataFrame:
        """What the alerting users are picking now, best first, as in picking_now.jsonl."""
        with self._settled():
            listed = picking_now(self._scorer.engine)
        return with_datetimes(listed.of([category] if isinstance(category, str) else list(category), limit))

    def users(self) -> pl.DataFrame:
        """Every user, as in users.jsonl. Like the end of a replay, this refreshes the thresholds."""
        with self._settled():
            outcome = self._advance(last=True)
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
            self._settle()
            yield

    def _settle(self) -> None:
        self._score_waiting()
        if self._is_grading:  # so that a caller who only asks does not get stale answers for good
            self._advance()

    def _previewed(self) -> Preview | None:
        """Of all the waiting events, if they only add links. After None, score them."""
        if self._records or self._removals or not Preview.suits(self._scorer.engine):
            return None
        preview, self._preview = self._preview or Preview(self._scorer.engine, self._erasures.clear_from_ns), None
        for row in self._tuples[len(preview.times_ns) :]:
            if not ((event := self._intake.plain(row)) and preview.take(event)):
                return None
        self._preview = preview
        return None if self._is_grading and not preview.links else preview  # a tick without links moves a pass on

    def _finish_grading(self) -> None:
        """Ends the pass over the early links, and the next one if the events that came meanwhile make it due."""
        while self._is_grading:
            self._advance()

    def _score_waiting(self) -> None:
        if self._tuples:
            self._preview = None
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
        self._advance(self._erasures.admit(events, is_history=False))

    def _advance(self, events: Events | None = None, **orders: Any) -> Outcome:
        self._preview = None
        outcome = self._scorer.advance(events, **orders)
        self._journal.add(events, outcome)
        self._views.record(outcome)
        self._is_grading = outcome.grading
        self._alerts += cast(list[Alert], outcome.alerts)
        self._due_at = monotonic() + self._max_wait
        return outcome


def _subject_ids(ids: Id | Iterable[Id]) -> frozenset[str]:
    texts = frozenset(_as_text(ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]))
    if "" in texts:
        raise FirstlightError("an id to forget is empty, or is neither text nor a number")
    return texts


def _as_text(ids: Iterable[Id]) -> list[str]:
    """Spelled as they are in events, so that 42 and "42" are one. No user or item has the empty id."""
    values: list[object] = list(ids)
    if all(texts := list(map(plain_id, values))):
        return texts
    return column_from(values, "user", Faults(len(values))).cast(pl.String).fill_null("").to_list()
