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
from .batch import Batch, Faults, Mapping, Role
from .changes import is_change_feed, with_changes
from .conversion import convert
from .decoded import Decoded
from .event_types import TypeCounts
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

    When settings replace a reading that was remembered as outdated, it stays in use for the values that only it fits:
    a topic on which a producer changed holds both kinds.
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
        self._former = [self._for_reading(each, record_settings) for each in readings[:_MOST_FORMER]]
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
        former = [decoder._reading() for decoder in self._former]
        return {"version": 1, **self._reading(), "former": former, "outdated": outdated}

    def decode(self, values: list[bytes], now_ns: int, record_times_ms: Sequence[int] | None = None) -> Decoded:
        """Raises `RegistryUnavailableError`, or a `FirstlightError` if the settings do not fit the topic."""
        decoded = self._decode(values, now_ns, record_times_ms)
        for former in self._former:
            if len(rows := decoded.misfits(self.needs_ratings)):
                times_ms = None if record_times_ms is None else [record_times_ms[row] for row in rows]
                with suppress(UnclearError):
                    decoded = decoded.improved_by(former._decode([values[row] for row in rows], now_ns, times_ms), rows)
        return decoded

    def _reading(self) -> dict[str, Any]:
        known = self._times.convention
        times = {"unit": known.unit, "order": known.order, "steps": known.steps}
        fields, settings = {role: name for role, name in self._mapping.items() if role in self._given}, self._settings
        return {"fields": fields, "times": times, "time_format": settings.time_format, "query": settings.query}

    def _for_reading(self, reading: dict[str, Any], record_settings: RecordSettings) -> "RecordDecoder":
        names = {role: reading["fields"].get(role) for role in ("user", "item", "time", "rating")}
        settings = msgspec.structs.replace(
            self._settings,
            **names,
            event_field=reading["fields"].get("type", self._settings.event_field),
            query=reading.get("query"),
            time_unit=None,
            time_format=reading["time_format"],
        )
        return RecordDecoder(settings, record_settings, ratings=self.needs_ratings, remembered=reading)

    def _decode(self, values: list[bytes], now_ns: int, record_times_ms: Sequence[int] | None) -> Decoded:
        faults = Faults(len(values))
        block = Block.of(self._registry.unwrap(values, faults) if self._registry else values)
        try:
            mapping, batch = self._read(block, faults, record_times_ms is not None)
            rows = batch.lines_of(np.arange(batch.faults.size))
            if "time" not in batch.columns:
                times_ms = pl.Series(record_times_ms or [None] * len(values), dtype=pl.Int64).gather(rows)
                batch.columns["time"] = times_ms.cast(pl.Datetime("ms"))
            events, kept, rejected, filtered = convert(
                batch.columns, batch.faults, self._settings, self._times, self.needs_ratings, now_ns, self.types
            )
        except UnclearError as error:
            return self._all_rejected(block, faults, error)
        if len(events):
            self._mapping, self._events = mapping, self._events + len(events)
            if self._events >= _PATIENCE:  # from here on, an odd record with a time must not unseat Kafka's
                self._mapping.setdefault("time", RECORD_TIME)
        rejects = {int(rows[row]): reason for row, reason in batch.faults.listed(rejected)}
        return Decoded(events, rows if kept is None else rows[kept], [*rejects.items()], filtered + batch.filtered)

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
        return mapping, self._reader.read(block, with_changes(fields), 0, faults)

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
        optional: list[Role] = ["category", *self._mapping]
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
        if self._unclear >= _PATIENCE and not self._former:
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
