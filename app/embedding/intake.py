"""Python values as events, by the rules that files and Kafka go by."""

import json
import logging
import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import orjson
import polars as pl

from ..config.settings import Settings
from ..jobs.assembly import needs_ratings
from ..jobs.settings_fit import SettingsFit
from ..operators.units import moment_ns
from ..state.errors import FirstlightError
from ..state.links.events import DAY_NS, Events
from ..stream.formats.batch import Column, Faults, Role
from ..stream.formats.conversion import convert
from ..stream.formats.ids import column_of
from ..stream.formats.limits import ID_BYTES
from ..stream.formats.log import Log
from ..stream.formats.records import RecordDecoder
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.formats.times import FLOOR_NS, UNIT_NS, Convention, TimeReader
from ..stream.storage.encoding import from_batch, to_batch

_log = logging.getLogger(__name__)

_ROLES: tuple[Role, ...] = ("user", "item", "time", "rating")
_PLAIN_NUMBER = re.compile(r"\d{1,18}(\.\d{1,9})?", re.ASCII)
_PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:[0-5]\d)?", re.ASCII)
_LARGEST_RATING = 2**24  # that a 32-bit float holds exactly
_SURROGATE = re.compile("[\ud800-\udfff]")


class Reject(NamedTuple):
    """Something that could not be made an event."""

    record: Any
    """The arguments of `add`, a record as JSON bytes, or a row of a table as text."""
    reason: str


class PlainEvent(NamedTuple):
    user: str
    item: str
    time_ns: int
    rating: float
    """NaN for none."""


class ValuesRead(NamedTuple):
    events: Events | None
    rejects: list[Reject]


class ValueReader:
    """Raises `FirstlightError` if the settings do not fit the values, as when times need a unit."""

    def __init__(
        self, settings: Settings, remembered: dict[str, Any] | None = None, times: Convention | None = None
    ) -> None:
        """`remembered` is what an earlier reader found out about records, and `times` about tuples."""
        self._reading, self._ratings = settings[ReadSettings], needs_ratings(settings)
        self.times = TimeReader(self._reading, times)
        self.decoder = RecordDecoder(self._reading, RecordSettings(), ratings=self._ratings, remembered=remembered)
        self.fit = SettingsFit(settings)
        self.fit.note_minutes()
        self._reasons_logged: set[str] = set()

    def of_tuples(self, rows: list[tuple[Any, Any, Any, Any]], removals: Sequence[int] = ()) -> ValuesRead:
        """Each is a user, an item, a time and a rating. `removals` are the places of those that withdraw a link."""
        faults = Faults(len(rows))
        columns: dict[Role, Column] = {
            role: column_from([row[place] for row in rows], role, faults)
            for place, role in enumerate(_ROLES[: 3 + self._ratings])
        }
        events, kept, rejected, _ = convert(columns, faults, ReadSettings(), self.times, self._ratings, time.time_ns())
        if removals:
            events = replace(events, removed=np.isin(np.arange(len(rows)) if kept is None else kept, removals))
        reasons = faults.reasons(rejected) if len(rejected) else ()
        return self._taken(events, map(Reject, map(rows.__getitem__, rejected), reasons))

    def plain(self, row: tuple[Any, Any, Any, Any]) -> PlainEvent | None:
        """What `of_tuples` will make of a row, in microseconds. None unless it is sound and written in a usual way."""
        user, item, time_ns, rating = plain_id(row[0]), plain_id(row[1]), self._plain_ns(row[2]), row[3]
        if not (user and item) or time_ns is None or time_ns > time.time_ns() + DAY_NS:
            return None
        if time_ns < FLOOR_NS and not self.times.convention.steps:
            return None
        if not self._ratings:
            return PlainEvent(user, item, time_ns, math.nan)
        is_number = type(rating) in (int, float) and abs(rating) < _LARGEST_RATING
        return PlainEvent(user, item, time_ns, rating) if is_number else None

    def _plain_ns(self, value: Any) -> int | None:
        unit_ns = None if self._reading.time_format else UNIT_NS.get(self.times.convention.unit or "")
        if type(value) is int:
            return value * unit_ns if unit_ns and value >= 0 else None
        text = value.isoformat() if isinstance(value, datetime) else str(value) if type(value) is float else value
        if type(text) is not str or self._reading.time_format:
            return None
        if _PLAIN_NUMBER.fullmatch(text):
            return int(Decimal(text) * unit_ns) if unit_ns else None
        with suppress(FirstlightError):
            return moment_ns(text, "a time") if _PLAIN_DATE.fullmatch(text) else None
        return None

    def of_records(self, records: list[bytes]) -> ValuesRead:
        events, _, rejects, _ = self.decoder.decode(records, time.time_ns())
        return self._taken(events, (Reject(records[row], reason) for row, reason in rejects))

    def of_table(self, table: Any) -> ValuesRead:
        if isinstance(table, Sized) and not isinstance(table, str) and not len(table):
            return ValuesRead(None, [])
        chunks = list(Log(table, self._reading, ratings=self._ratings, now_ns=time.time_ns()))
        if left_out := sum(sum(chunk.left_out.values()) for chunk in chunks):
            _log.warning("Rejected rows that are not listed, as there are too many with the same reason: %d", left_out)
        for chunk in chunks:
            self.decoder.types.update(chunk.types)
        frames = (chunk.rejects.select("record", "reason") for chunk in chunks if chunk.rejects is not None)
        events = from_batch(to_batch([chunk.events for chunk in chunks])) if chunks[1:] else chunks[0].events
        return self._taken(events, (Reject(*row) for each in frames for row in each.rows()))

    def _taken(self, events: Events, rejects: Iterable[Reject]) -> ValuesRead:
        self.fit.see(events)
        taken = ValuesRead(events, list(rejects))
        for reason in {reject.reason for reject in taken.rejects} - self._reasons_logged:
            self._reasons_logged.add(reason)
            _log.warning("Rejected a record, and will not log this reason again: %s", reason)
        return taken


def plain_id(value: object) -> str:
    """As a column would spell it, or empty if it takes a column to tell."""
    text = value if type(value) is str else str(value) if type(value) is int else ""
    return text if text.isprintable() and 4 * len(text) <= ID_BYTES else ""


def as_json(record: object) -> bytes:
    """A record as a Kafka value would hold it. Being a copy, it is safe from a caller who reuses a dictionary."""
    if isinstance(record, bytes | bytearray | memoryview):
        return bytes(record)
    if isinstance(record, str):
        return record.encode(errors="surrogatepass")
    try:
        return orjson.dumps(record, _plain)
    except TypeError:  # orjson stops at 64 bits, and ids may be longer
        return json.dumps(record, default=_plain, skipkeys=True).encode()


def column_from(values: list[Any], role: Role, faults: Faults) -> pl.Series:
    try:
        return column_of(values, role, faults)
    except UnicodeEncodeError:
        broken = [isinstance(value, str) and _SURROGATE.search(value) is not None for value in values]
        faults.add(np.array(broken), f"the {role} is not valid Unicode")
        return column_of([None if bad else value for value, bad in zip(values, broken, strict=True)], role, faults)


def _plain(value: object) -> object:
    """For a value that JSON has no form for. Null will do for most, as only the mapped fields are read."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, date | np.datetime64 | UUID):
        return str(value)
    return value.item() if isinstance(value, np.generic) else None
