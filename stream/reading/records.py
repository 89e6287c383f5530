"""Kafka values as events."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from ...state.arrays import Array
from ...state.errors import FirstlightError
from ...state.events import Events
from ...state.texts import Texts
from .batch import Faults
from .conversion import convert
from .mapping import Mapping, UnclearError, Wanted, describe
from .objects import FieldReader, find_fields, sample_objects, within_limits
from .settings import ReadSettings, RecordSettings
from .times import Convention, TimeReader

if TYPE_CHECKING:
    from .registry import Registry

RECORD_TIME = "@record"
"""As `--time`, Kafka's own timestamp, which is also used when values have no time."""

_PATIENCE = 20  # records that may be rejected for showing no mapping or unit, before that is taken for a wrong setting


class RegistryUnavailableError(FirstlightError):
    """The schema registry did not answer. Nothing was decoded: try the same values again later."""


class Decoded(NamedTuple):
    events: Events
    rows: Array
    """Each event's index among the values."""
    rejects: list[tuple[int, str]]
    filtered: int


class RecordDecoder:
    """Learns the mapping and the time unit from the first usable values, and keeps to them."""

    def __init__(
        self,
        read_settings: ReadSettings,
        record_settings: RecordSettings,
        *,
        ratings: bool,
        remembered: dict[str, Any] | None = None,
    ) -> None:
        self._settings, self._ratings = read_settings, ratings
        remembered = remembered or {}
        wanted = Wanted.for_events(read_settings, ratings=ratings, keep_ratings=True)
        self._wanted = Wanted(wanted.given, (*wanted.optional, *(() if read_settings.time else ("time",))))
        # A setting outranks what was remembered.
        self._mapping: Mapping = {
            role: name
            for role, name in remembered.get("fields", {}).items()
            if role in wanted.given and (wanted.given[role] or name).casefold() == name.casefold()
        }
        if read_settings.time == RECORD_TIME:
            self._mapping["time"] = RECORD_TIME
        known = Convention(**remembered.get("times", {})) if "time" in self._mapping else None
        self._times = TimeReader(read_settings, known)
        self._fields: FieldReader | None = None
        self._unclear = 0
        self._registry = _open_registry(record_settings) if record_settings.schema_registry else None

    @property
    def mapping(self) -> str:
        """The fields and the kind of times found so far."""
        field = self._mapping.get("time", RECORD_TIME)
        time = "Kafka's timestamp" if field == RECORD_TIME else f"{field} ({self._times.describe()})"
        return describe(self._mapping | {"time": time}) if self._fields else "not known yet"

    def remembered(self) -> dict[str, Any]:
        """Plain JSON for a later decoder of the same source."""
        known = self._times.convention
        times = {"unit": known.unit, "order": known.order, "steps": known.steps}
        return {"version": 1, "fields": dict(self._mapping), "times": times}

    def decode(self, values: list[bytes], now_ns: int, record_times_ms: Sequence[int] | None = None) -> Decoded:
        """Raises `RegistryUnavailableError`, or a `FirstlightError` if the settings do not fit the topic."""
        faults = Faults(len(values))
        records = within_limits(self._registry.unwrap(values, faults) if self._registry else values, faults)
        try:
            fields = self._field_reader(records, record_times_ms is not None)
            columns = fields.columns(records, faults)
            if "time" not in columns:
                times_ms = [None] * len(values) if record_times_ms is None else record_times_ms
                columns["time"] = pl.Series(times_ms, dtype=pl.Int64).cast(pl.Datetime("ms"))
            events, kept, rejected, filtered = convert(
                columns, faults, self._settings, self._times, self._ratings, now_ns
            )
        except UnclearError as error:
            return self._all_rejected(records, faults, error)
        rejects = list(zip(rejected.tolist(), faults.reasons(rejected), strict=True)) if len(rejected) else []
        return Decoded(events, np.arange(len(values)) if kept is None else kept, rejects, filtered)

    def _field_reader(self, records: list[Any], has_record_times: bool) -> FieldReader:
        open_roles = {role: name for role, name in self._wanted.given.items() if role not in self._mapping}
        if self._fields and not open_roles:
            return self._fields
        optional = [role for role in self._wanted.optional if role != "time" or has_record_times]
        wanted, found = Wanted(open_roles, optional), {}
        if self._fields is None:
            found = find_fields(sample_objects(records), wanted)
        else:
            # A few records of each batch are enough to notice a time or rating that the first ones lacked.
            with suppress(FirstlightError):
                found = find_fields(sample_objects(records[:: len(records) // 8 + 1]), wanted)
        if found or self._fields is None:
            self._mapping |= found
            self._fields = FieldReader({role: name for role, name in self._mapping.items() if name != RECORD_TIME})
        return self._fields

    def _all_rejected(self, records: list[Any], faults: Faults, error: UnclearError) -> Decoded:
        FieldReader({}).columns(records, faults)  # values that are not objects have a reason of their own
        self._unclear += int(np.sum(~faults.mask()))
        if self._unclear >= _PATIENCE:
            raise FirstlightError(str(error))
        rows = np.arange(len(records))
        faults.add(rows, str(error))
        nothing = Events(Texts.of([]), Texts.of([]), np.empty(0, np.int64))
        return Decoded(nothing, rows[:0], list(enumerate(faults.reasons(rows))), 0)


def _open_registry(settings: RecordSettings) -> "Registry":
    try:
        from .registry import Registry
    except ImportError:
        raise FirstlightError("--schema-registry needs an extra: pip install '.[registry]' in the checkout") from None
    return Registry(settings, RegistryUnavailableError)
