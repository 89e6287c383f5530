"""Kafka values as events."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.links.events import NO_EVENTS
from .batch import FORMER, Batch, Faults, Mapping, Role, series
from .changes import is_change_feed, with_changes, with_deletes
from .conversion import convert
from .decoded import Decoded
from .event_types import TypeCounts
from .ids import as_text
from .json_columns import JsonReader
from .lines import Block
from .mapping import UnclearError, Wanted, describe, unread_times
from .objects import field_names, is_of_type, sample_objects, type_field
from .query import Query
from .settings import ReadSettings, RecordSettings
from .times import Convention, TimeReader

if TYPE_CHECKING:
    from .registry import Registry

RECORD_TIME = "@record"
"""As `--time`, Kafka's own timestamp, which is also used when values have no time."""

_MOST_FORMER = 4  # readings that are kept once they have been replaced
_PATIENCE = 20  # records that may go by before what they fail to show is taken to be absent from the topic


class RegistryUnavailableError(FirstlightError):
    """The schema registry did not answer. Nothing was decoded: try the same values again later."""


class RecordDecoder:
    """Learns the mapping and the time unit from the first usable values, and keeps to them.

    When settings replace a reading that was remembered as outdated, its fields and its kind of times stay in use where
    the new ones are missing or do not fit: a topic on which a producer changed holds both kinds.
    """

    def __init__(
        self,
        read_settings: ReadSettings,
        record_settings: RecordSettings,
        *,
        ratings: bool,
        remembered: dict[str, Any] | None = None,
    ) -> None:
        self._settings, self.needs_ratings = read_settings, ratings
        remembered = {"query": None} | remembered if remembered else {}
        wanted = Wanted.for_events(read_settings, ratings=ratings, keep_ratings=True)
        self._given = wanted.given
        optional = [*wanted.optional, "time"] if read_settings.time in (None, RECORD_TIME) else wanted.optional
        self._query = Query(read_settings.query, replace(wanted, optional=optional)) if read_settings.query else None
        # A setting outranks what was remembered.
        self._mapping: Mapping = {
            role: name
            for role, name in remembered.get("fields", {}).items()
            if role in self._given and remembered["query"] == read_settings.query
            if not self._given[role] or wanted.candidates(role, [name], {})
        }
        if read_settings.time == RECORD_TIME:
            self._mapping["time"] = RECORD_TIME
        known = Convention(**remembered.get("times", {})) if "time" in self._mapping else None
        self._times = TimeReader(read_settings, known)
        self._reader = JsonReader((self._query.fields if self._query else wanted).types)
        self._query_fields: Mapping = {}
        self._names_seen: list[str] = []
        self.types = TypeCounts(read_settings)
        self._events = self._unclear = 0
        self._registry = open_registry(record_settings)
        before = {name: remembered.get(name, value) for name, value in self._reading().items()}
        self.is_changed = bool(remembered) and before != self._reading()
        """Whether the settings have replaced some of what was remembered."""
        readings = [before] if self.is_changed and remembered.get("outdated") else []
        readings += [each for each in remembered.get("former", []) if each not in readings]
        self._former: list[dict[str, Any]] = readings[:_MOST_FORMER]
        self._former_fields: Mapping = {}
        self._former_times: dict[Role, TimeReader] = {}
        for age, reading in enumerate(self._former):
            self._former_fields |= {f"{FORMER}{age} {role}": name for role, name in reading["fields"].items()}
            settings = ReadSettings(time_format=reading["time_format"], check_times=read_settings.check_times)
            self._former_times[f"{FORMER}{age} time"] = TimeReader(settings, Convention(**reading["times"]))
        self.fingerprint = zlib.crc32(msgspec.json.encode([read_settings, ratings, bool(self._registry)]))
        """Of the settings that decide what a value comes to."""

    @property
    def mapping(self) -> str:
        """The fields and the kind of times found so far."""
        field = self._mapping.get("time", RECORD_TIME)
        time = "Kafka's timestamp" if field == RECORD_TIME else f"{field} ({self._times.describe()})"
        return describe(self._mapping | {"time": time}) if self._is_settled else "not known yet"

    @property
    def needs_record_times(self) -> bool:
        return self._mapping.get("time", RECORD_TIME) == RECORD_TIME

    def remembered(self, outdated: bool = False) -> dict[str, Any]:
        """Plain JSON for a later decoder of the same source. It is `outdated` if newer values have ceased to fit."""
        return {"version": 1, **self._reading(), "former": self._former, "outdated": outdated}

    def decode(self, values: list[bytes], now_ns: int, record_times_ms: Sequence[int] | None = None) -> Decoded:
        """Raises `RegistryUnavailableError`, or a `FirstlightError` if the settings do not fit the topic."""
        faults = Faults(len(values))
        block = Block.of(self._registry.unwrap(values, faults) if self._registry else values)
        try:
            mapping, batch = self._read(block, faults, record_times_ms is not None)
            if "time" not in batch.columns:
                rows = batch.lines_of(np.arange(batch.faults.size))
                times_ms = pl.Series(record_times_ms or [None] * len(values), dtype=pl.Int64).gather(rows)
                batch.columns["time"] = times_ms.cast(pl.Datetime("ms"))
            batch = with_deletes(self._with_former(batch))
            reading = self._settings, self._times, self.needs_ratings, now_ns, self.types, self._former_times
            events, kept, rejected, filtered = convert(batch.columns, batch.faults, *reading)
        except UnclearError as error:
            return self._all_rejected(block, faults, error)
        if len(events):
            self._mapping, self._events = mapping, self._events + len(events)
            if self._events >= _PATIENCE:  # from here on, an odd record with a time must not unseat Kafka's
                self._mapping.setdefault("time", RECORD_TIME)
        rows = batch.lines_of(np.arange(batch.faults.size))
        rejects = {int(rows[row]): reason for row, reason in batch.faults.listed(rejected)}
        return Decoded(events, rows if kept is None else rows[kept], [*rejects.items()], filtered + batch.filtered)

    def _reading(self) -> dict[str, Any]:
        known = self._times.convention
        times = {"unit": known.unit, "order": known.order, "steps": known.steps}
        fields, settings = {role: name for role, name in self._mapping.items() if role in self._given}, self._settings
        return {"fields": fields, "times": times, "time_format": settings.time_format, "query": settings.query}

    def _with_former(self, batch: Batch) -> Batch:
        """Fills in from the former fields. A query's results have none, so there only the kind of times can differ."""
        columns = batch.columns
        for former in self._former_fields:
            if (role := former.split()[-1]) != "time" and columns.keys() >= {role, former}:
                new, old = (as_text(series(columns[each]), role, batch.faults) for each in (role, former))
                batch.faults.clear(np.flatnonzero(new.is_null() & old.is_not_null()))  # `user.id` may now be `user`
                columns[role] = new.fill_null(old)
        columns |= {role: columns.get(role, columns["time"]) for role in self._former_times}
        return batch

    @property
    def _is_settled(self) -> bool:
        return self._mapping.keys() >= self._given.keys() - {"time", "rating", "category"}

    def _read(self, block: Block, faults: Faults, has_record_times: bool) -> tuple[Mapping, Batch]:
        """The mapping, and the batch, whose lines are the indexes of the values."""
        if self._query:
            if not self._events:
                self._query_fields = self._query.fields.find_in(*field_names(sample_objects(block)))
            return self._query.run(self._reader.read(block, self._query_fields, 0, faults))
        mapping = self._mapping | self._find_fields(block, has_record_times)
        # Until a role's field is seen, its plain name is read, so that a rare rating is not missed.
        unread = ("time", "rating") if self.needs_ratings else ("time",)
        fields: Mapping = {role: name or role for role, name in self._given.items() if name or role not in unread}
        fields = {role: name for role, name in (fields | mapping).items() if name != RECORD_TIME}
        return mapping, self._reader.read(block, with_changes(fields) | self._former_fields, 0, faults)

    def _find_fields(self, block: Block, has_record_times: bool) -> Mapping:
        """The fields for the roles that are still open."""
        settings, given = self._settings, self._given | self._mapping
        if self._is_settled and (given["rating"] or not self.needs_ratings):
            # A few records of each batch are enough to notice a time or rating that the first ones lacked.
            if self._mapping.keys() < given.keys():
                sample = sample_objects(block.lines(np.arange(0, len(block), max(64, len(block) // 4))))
                if (names := field_names(sample))[-1] != self._names_seen:
                    self._names_seen = names[-1]
                    with suppress(FirstlightError):
                        return Wanted(given, given.keys()).find_in(*names) | self._mapping
            return {}
        sample = sample_objects(block, settings)
        names = field_names(sample)
        if (field := type_field(sample, settings)) and not any(is_of_type(each, field, settings) for each in sample):
            return {"type": field}  # records of other types say nothing about the rest
        optional: list[Role] = ["category", *self._mapping, *(former.split()[-1] for former in self._former_fields)]
        if settings.rating or not self.needs_ratings:
            optional.append("rating")
        if has_record_times and not settings.time and not is_change_feed(names[-1]):
            optional.append("time")
        # If the rating was renamed within the batch, the first name holds, so that the change is noticed as one.
        if rating := Wanted(given, given.keys()).find_in(*field_names(sample[:_PATIENCE])).get("rating"):
            given["rating"] = rating
        found = Wanted(given, optional, settings).find_in(*names)
        if "time" not in found | self._mapping and (unread := unread_times(names[-1], found)):
            raise UnclearError(f"the time may be {unread[0]!r}; name it with --time, or give --time {RECORD_TIME}")
        return {role: name for role, name in found.items() if role in given}

    def _all_rejected(self, block: Block, faults: Faults, error: UnclearError) -> Decoded:
        JsonReader(None).read(block, {}, 0, faults)  # values that are not objects have a reason of their own
        self._unclear += int(np.sum(~faults.mask()))
        if self._unclear >= _PATIENCE:
            raise error
        faults.add(rows := np.arange(len(block)), str(error))
        return Decoded(NO_EVENTS, rows[:0], faults.listed(rows), 0)


def open_registry(settings: RecordSettings) -> "Registry | None":
    if not settings.schema_registry:
        return None
    try:
        from .registry import Registry
    except ImportError:
        raise FirstlightError("--schema-registry needs an extra: pip install '.[registry]' in the checkout") from None
    return Registry(settings, RegistryUnavailableError)
