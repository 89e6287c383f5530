"""The list of rewarded items."""

import os

import numpy as np
import polars as pl
from msgspec.structs import replace

from ...state.errors import FirstlightError
from ...state.events import EARLIEST_NS, LATEST_NS, Awards
from ...state.texts import Texts
from .batch import Batch, Faults, series
from .files import find_files
from .formats import naming, read_file, shown_name
from .ids import read_ids
from .log import rejects_of
from .mapping import Wanted
from .settings import ReadSettings
from .times import TimeReader


def read_awards(path: str | os.PathLike[str], settings: ReadSettings) -> Awards:
    """Items with optional dates, in any format a log may have. A record that cannot be read is an error.

    The columns go by their usual names. Of the log's settings, only the encoding and the way of writing times apply.
    """
    settings = replace(settings, columns=None)
    times = TimeReader(settings, any_date=True)
    items: list[str] = []
    dates: list[int] = []
    for file in find_files([path]):
        with naming(shown_name(file)):
            for _, batch, _ in read_file(file, Wanted({"item": None, "time": None}, ("time",)), settings):
                awards = _awards_in(batch, times)
                items += awards.item.to_list()
                dates += awards.time_ns.tolist()
    if not items:
        raise FirstlightError(f"{path} lists no awards")
    return Awards(Texts.of(items), np.array(dates, np.int64))


def _awards_in(batch: Batch, times: TimeReader) -> Awards:
    faults = batch.faults
    items = read_ids(batch.columns["item"], "item", faults)
    time_ns = np.full(faults.size, EARLIEST_NS)
    if "time" in batch.columns:
        column = series(batch.columns["time"])
        dated = np.flatnonzero((column.cast(pl.String).str.strip_chars().fill_null("") != "").to_numpy())
        unread = Faults(len(dated))
        time_ns[dated] = times.read(column.gather(dated), LATEST_NS // 2, unread)
        faults.add(dated[unread.mask()], "the date is not understood")
    if (rejects := rejects_of("", batch, np.flatnonzero(faults.mask()))) is not None:
        first = rejects.row(0, named=True)
        raise FirstlightError(f"line {first['line']}, {first['record'][:80]!r}: {first['reason']}")
    return Awards(items.take(~faults.mask()), time_ns[~faults.mask()])
