"""The list of rewarded items."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl
from msgspec.structs import replace

from ...state.errors import FirstlightError
from ...state.events import EARLIEST_NS, LATEST_NS, Awards
from ...state.texts import Texts
from .batch import Batch, Faults, Role, series
from .files import STANDARD_INPUT, find_files
from .formats import naming, read_file, shown_name
from .ids import read_ids
from .log import rejects_of
from .mapping import MissingColumnError, Wanted
from .settings import ReadSettings
from .times import TimeReader


class _AwardColumns(Wanted):
    """The log's names or the usual ones. Any column that looks dated counts: an award that lost its date would leak."""

    def candidates(self, role: Role, names: Sequence[str]) -> list[str]:
        usual = Wanted(dict.fromkeys(self.given))
        dated = [name for name in names if role == "time" and re.search("(?i)date|time|year|_at$", name)]
        return super().candidates(role, names) or usual.candidates(role, names) or dated


def read_awards(path: str | os.PathLike[str], settings: ReadSettings) -> Awards:
    """Items with optional dates, in any format a log may have, with a header. An unreadable record is an error.

    The list seldom comes from where the log does, so the log's unit or format applies only if the dates need one.
    """
    settings = replace(settings, columns=None)
    if (settings.time_unit or settings.time_format) and path != STANDARD_INPUT:
        with suppress(FirstlightError):
            return _read(path, replace(settings, time_unit=None, time_format=None))
    return _read(path, settings)


def _read(path: str | os.PathLike[str], settings: ReadSettings) -> Awards:
    wanted = _AwardColumns({"item": settings.item, "time": settings.time}, optional=("time",))
    times = TimeReader(settings, any_date=True)
    parts: list[Awards] = []
    for file in find_files([path]):
        with naming(shown_name(file)):
            try:
                parts += [_awards_in(batch, times) for _, batch, _ in read_file(file, wanted, settings)]
            except MissingColumnError:
                raise FirstlightError("awards need a header with `item`, and `date` if they are dated") from None
    items = [item for part in parts for item in part.item.to_list()]
    if not items:
        raise FirstlightError(f"{path} lists no awards")
    return Awards(Texts.of(items), np.concatenate([part.time_ns for part in parts]))


def _awards_in(batch: Batch, times: TimeReader) -> Awards:
    faults = batch.faults
    items = read_ids(batch.columns["item"], "item", faults)
    time_ns = np.full(faults.size, EARLIEST_NS)
    if "time" in batch.columns:
        column = series(batch.columns["time"])
        dated = np.flatnonzero((column.cast(pl.String).str.strip_chars().fill_null("") != "").to_numpy())
        unread = Faults(len(dated))
        time_ns[dated] = times.read(column.gather(dated), LATEST_NS // 2, unread)
        faults.include(dated, unread)
    if (rejects := rejects_of("", batch, np.flatnonzero(faults.mask()))) is not None:
        first = rejects.row(0, named=True)
        raise FirstlightError(f"line {first['line']}, {first['record'][:80]!r}: {first['reason']}")
    return Awards(items.take(~faults.mask()), time_ns[~faults.mask()])
