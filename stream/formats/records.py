"""Kafka values as events."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.links.events import NO_EVENTS
from .batch import Column, Faults, Role
from .conversion import convert
from .decoded import Decoded
from .event_types import TypeCounts
from .json_columns import ColumnReader
from .lines import Block
from .mapping import Mapping, UnclearError, Wanted, describe
from .objects import FieldReader, find_fields, is_of_type, sample_objects, within_limits
from .settings import ReadSettings, RecordSettings
from .times import Convention, TimeReader
from .type_fields import TypeFields, has_no_link

if TYPE_CHECKING:
    from .registry import Registry

RECORD_TIME = "@record"
"""As `--time`, Kafka's own timestamp, which is also used when values have no time."""

_MANY = 2000  # values, from which decoding them as columns pays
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
        remembered = remembered or {}
        self._given = Wanted.for_events(read_settings, ratings=ratings, keep_ratings=True).given
        # A setting outranks what was remembered.
        self._mapping: Mapping = {
            role: name
            for role, name in remembered.get("fields", {}).items()
            if role in self._given and (self._given[role] or name).casefold() == name.casefold()
        }
        if read_settings.time == RECORD_TIME:
            self._mapping["time"] = RECORD_TIME
        known = Convention(**remembered.get("times", {})) if "time" in self._mapping else None
        self._times = TimeReader(read_settings, known)
        self._fields = FieldReader({})
        self._columns: ColumnReader | None = None
        self._type_fields, self.types = TypeFields(read_settings), TypeCounts(read_settings)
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
        return {"fields": dict(self._mapping), "times": times, "time_format": self._settings.time_format}

    def _for_reading(self, reading: dict[str, Any], record_settings: RecordSettings) -> "RecordDecoder":
        names = {role: reading["fields"].get(role) for role in ("user", "item", "time", "rating")}
        settings = msgspec.structs.replace(
            self._settings,
            **names,
            event_field=reading["fields"].get("type", self._settings.event_field),
            time_unit=None,
            time_format=reading["time_format"],
        )
        return RecordDecoder(settings, record_settings, ratings=self.needs_ratings, remembered=reading)

    def _decode(self, values: list[bytes], now_ns: int, record_times_ms: Sequence[int] | None) -> Decoded:
        faults = Faults(len(values))
        records = within_limits(self._registry.unwrap(values, faults) if self._registry else values, faults)
        try:
            mapping = self._mapping | self._find_fields(records, record_times_ms is not None)
            columns = self._read_fields(mapping, records, faults)
            if "time" not in columns:
                times_ms = [None] * len(values) if record_times_ms is None else record_times_ms
                columns["time"] = pl.Series(times_ms, dtype=pl.Int64).cast(pl.Datetime("ms"))
            events, kept, rejected, filtered = convert(
                columns, faults, self._settings, self._times, self.needs_ratings, now_ns, self.types
            )
        except UnclearError as error:
            return self._all_rejected(records, faults, error)
        if len(events):
            self._mapping, self._events = mapping, self._events + len(events)
            if self._events >= _PATIENCE:  # from here on, an odd record with a time must not unseat Kafka's
                self._mapping.setdefault("time", RECORD_TIME)
        rejects = list(zip(rejected.tolist(), faults.reasons(rejected), strict=True)) if len(rejected) else []
        return Decoded(events, np.arange(len(values)) if kept is None else kept, rejects, filtered)

    @property
    def _is_settled(self) -> bool:
        return self._mapping.keys() >= self._given.keys() - {"time", "rating", "category"}

    def _find_fields(self, records: list[Any], has_record_times: bool) -> Mapping:
        """The fields for the roles that are still open."""
        settings = self._settings
        unknown = {role: name for role, name in self._given.items() if role not in self._mapping}
        if self._is_settled:
            # A few records of each batch are enough to notice a time or rating that the first ones lacked.
            with suppress(FirstlightError):
                sample = sample_objects(records[:: max(64, len(records) // 4)]) if unknown else []
                return find_fields(sample, Wanted(unknown, unknown.keys()))
            return {}
        optional: list[Role] = ["time"] if has_record_times and not settings.time else []
        optional.append("category")
        sample = sample_objects(records, settings)
        if settings.rating or not self.needs_ratings or has_no_link(sample, settings):
            optional.append("rating")
        if settings.event_type:
            field = find_fields(sample, Wanted({"type": settings.event_field}))
            if not any(is_of_type(record, field["type"], settings) for record in sample):
                return field  # records of other types say nothing about the rest
        if "rating" in unknown and not settings.rating:
            # If it was renamed within the batch, the first name holds, so that the change is noticed as one.
            unknown |= find_fields(sample[:_PATIENCE], Wanted({"rating": None}, ["rating"]))
        return find_fields(sample, Wanted(unknown, optional))

    def _read_fields(self, mapping: Mapping, records: list[Any], faults: Faults) -> dict[Role, Column]:
        # Until a role's field is seen, its plain name is read, so that a rare rating is not missed.
        fields: Mapping = {role: name or role for role, name in self._given.items() if name or role != "time"}
        fields = {role: name for role, name in (fields | mapping).items() if name != RECORD_TIME}
        fields = self._type_fields.added_to(fields, records)
        if fields != self._fields.mapping:
            self._fields, self._columns = FieldReader(fields), None
        if len(records) >= _MANY and (self._registry is None or set(map(type, records)) == {bytes}):
            if self._columns is None or self._columns.is_outdated:
                self._columns = ColumnReader(fields, sample_objects(records))
            return self._columns.columns(Block.of(records), faults)
        return self._fields.columns(records, faults)

    def _all_rejected(self, records: list[Any], faults: Faults, error: UnclearError) -> Decoded:
        FieldReader({}).columns(records, faults)  # values that are not objects have a reason of their own
        self._unclear += int(np.sum(~faults.mask()))
        if self._unclear >= _PATIENCE and not self._former:
            raise error
        rows = np.arange(len(records))
        faults.add(rows, str(error))
        return Decoded(NO_EVENTS, rows[:0], list(enumerate(faults.reasons(rows))), 0)


def open_registry(settings: RecordSettings) -> "Registry | None":
    if not settings.schema_registry:
        return None
    try:
        from .registry import Registry
    except ImportError:
        raise FirstlightError("--schema-registry needs an extra: pip install '.[registry]' in the checkout") from None
    return Registry(settings, RegistryUnavailableError)
