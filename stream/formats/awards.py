"""The list of rewarded items."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec.structs import replace

from ...state.errors import FirstlightError
from ...state.links.events import EARLIEST_NS, LATEST_NS, Awards
from ...state.native.arrays import Array
from .batch import Column, Faults, Role, series
from .dispatch import Part, naming, read_file, shown_name
from .files import find_files
from .ids import read_ids
from .mapping import MissingColumnError, Wanted
from .objects import FieldReader, find_fields, sample_objects, within_limits
from .rejects import describe_reject, rejects_of
from .settings import ReadSettings
from .times import TimeReader


class AwardDecoder:
    """Awards as JSON values. Each has a mapping of its own, since some may be dated and others not."""

    def __init__(self, settings: ReadSettings) -> None:
        self._settings = settings

    def decode(self, values: list[bytes]) -> tuple[list[Awards], list[tuple[int, str]]]:
        """The awards, and the index of each unusable value with the reason."""
        faults = Faults(len(values))
        rows_by_mapping: dict[tuple[tuple[Role, str], ...], list[int]] = defaultdict(list)
        for row, value in enumerate(within_limits(values, faults)):
            try:
                mapping = find_fields(sample_objects([value]), _AwardColumns.of(self._settings))
                rows_by_mapping[tuple(mapping.items())].append(row)
            except FirstlightError:
                faults.add([row], "not a JSON object with one item and at most one date")
        parts = []
        for fields, rows in rows_by_mapping.items():
            own = Faults(len(rows))
            parts.append(
                _awards_in(FieldReader(dict(fields)).columns([values[row] for row in rows], own), own, self._settings)
            )
            faults.include(np.array(rows), own)
        rejected = np.flatnonzero(faults.mask())
        return parts, list(zip(rejected.tolist(), faults.reasons(rejected), strict=True))


def read_awards(path: str | os.PathLike[str], settings: ReadSettings) -> Awards:
    """Items with optional dates, in any format a log may have, with a header. An unreadable record is an error."""
    settings = replace(settings, columns=None, event_type=(), event_field=None)
    parts: list[Awards] = []
    for file in find_files([path]):
        with naming(shown_name(file)):
            try:
                for batch in map(Part.parse, read_file(file, _AwardColumns.of(settings), settings)):
                    parts.append(_awards_in(batch.columns, batch.faults, settings))
                    if (rejects := rejects_of(file, batch, np.flatnonzero(batch.faults.mask()))[0]) is not None:
                        raise FirstlightError(describe_reject(rejects.row(0, named=True)))
            except MissingColumnError:
                raise FirstlightError("awards need a header with `item`, and `date` if they are dated") from None
    if (awards := Awards.join(parts)) is None:
        raise FirstlightError(f"{path} lists no awards")
    return awards


class _AwardColumns(Wanted):
    """The log's names or the usual ones. Any column that looks dated counts: an award that lost its date would leak."""

    @classmethod
    def of(cls, settings: ReadSettings) -> Wanted:
        return cls({"item": settings.item, "time": settings.time}, optional=["time"])

    def candidates(self, role: Role, names: Sequence[str]) -> list[str]:
        usual = Wanted(dict.fromkeys(self.given))
        dated = [name for name in names if role == "time" and re.search("(?i)date|time|year|_at$", name)]
        return super().candidates(role, names) or usual.candidates(role, names) or dated


def _awards_in(columns: dict[Role, Column], faults: Faults, settings: ReadSettings) -> Awards:
    items = read_ids(columns["item"], "item", faults)
    time_ns = np.full(faults.size, EARLIEST_NS)
    if "time" in columns:
        dates = series(columns["time"])
        dates = dates.str.strip_chars().replace("", None) if dates.dtype == pl.String else dates
        dated = np.flatnonzero(dates.is_not_null().to_numpy())
        # The list seldom comes from where the log does, so the log's unit or format applies only if it is needed.
        time_ns[dated], unread = _dates(dates.gather(dated), replace(settings, time_unit=None, time_format=None))
        if unread and (settings.time_unit or settings.time_format):
            time_ns[dated], unread = _dates(dates.gather(dated), settings)
        faults.include(dated, unread)
    return Awards(items.take(~faults.mask()), time_ns[~faults.mask()])


def _dates(column: pl.Series, settings: ReadSettings) -> tuple[Array, Faults]:
    faults = Faults(len(column))
    try:
        return TimeReader(settings, any_date=True).read(column, LATEST_NS // 2, faults), faults
    except FirstlightError as error:
        faults.add(np.arange(len(column)), str(error))
        return np.zeros(len(column), np.int64), faults
