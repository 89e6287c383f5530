"""Times as people write them, as nanoseconds. What a source's first times show about the rest is fixed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.links.events import DAY_NS, LATEST_NS, SECOND_NS
from ...state.native.arrays import Array
from .batch import Faults
from .dates import MOST_PATTERNS, ORDERS, UNREAD, find_order, find_patterns, needs_order, parse_dates
from .ids import as_text
from .mapping import UnclearError
from .numbers import SPREADSHEET_ROUNDED, as_integers, filled, whole_and_billionths
from .settings import ReadSettings

UNIT_NS = {"s": SECOND_NS, "ms": 10**6, "us": 10**3, "ns": 1, "m": 60 * SECOND_NS, "h": 3600 * SECOND_NS, "d": DAY_NS}
FLOOR_NS = 4018 * DAY_NS
"""1981. Below it fall the usual placeholders, any time read in too small a unit, and one missing its last digit."""

_NINE_DIGITS_NS = 10**8 * SECOND_NS
_SERIAL_DATES = range(29_587, 73_051)  # 1981 to 2100, in days from 1900
_UNIX_UNITS = ("s", "ms", "us", "ns")
_COMPACT_DATES = {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}
_FORMS = "Unix time, ISO 8601 such as 2024-03-01T12:00Z, or a full date; for others give --time-format or --query"
_NO_UNIT = "is not a Unix time of the past: a placeholder or the wrong unit? Give --time-unit or --time-format"
_SERIAL = "may be a spreadsheet's serial date, which --query can convert; if it is a plain step, give --time-unit"
_NO_ORDER = "could be read in more than one order; give --time-format day-first, month-first or a pattern"


@dataclass(slots=True)
class Convention:
    """How one source writes its times. None is not known yet."""

    unit: str | None = None  # of numbers; or a pattern, if they are dates such as 20240301
    order: str | None = None  # of day and month
    steps: bool | None = None  # whether the times are plain steps, not moments of the calendar
    patterns: list[str] = field(default_factory=list)  # of the dates seen so far

    @property
    def is_found(self) -> bool:
        """Whether any time has been read."""
        return self.steps is not None


class _Times(NamedTuple):
    column: pl.Series
    now_ns: int
    faults: Faults


class TimeReader:
    def __init__(self, settings: ReadSettings, known: Convention | None = None, *, any_date: bool = False) -> None:
        """With `any_date`, times before 1970 and in the future are as good as others."""
        self.convention = known = known or Convention()
        self._any_date, self._checked = any_date, False if any_date else settings.check_times
        self._is_told = bool(settings.time_unit or settings.time_format)
        self._pattern = None if settings.time_format in ORDERS else settings.time_format
        if settings.time_format in ORDERS:
            known.order = settings.time_format
        if settings.time_unit not in (None, known.unit):
            # A source that was on the calendar stays on it, or its times in the old unit would pass for steps.
            unix_steps = False if known.steps is False else None
            known.unit, known.steps = settings.time_unit, unix_steps if settings.time_unit in _UNIX_UNITS else True

    def read(self, column: pl.Series, now_ns: int, faults: Faults) -> Array:
        """One time a row. Rows with no usable time are added to `faults`.

        Raises `UnclearError` if nearly all of a source's first times need a setting to be read.
        """
        if column.null_count():
            faults.add(column.is_null().to_numpy(), "no time")
        kind, times = column.dtype, _Times(column, now_ns, faults)
        if kind in (pl.Datetime, pl.Date):
            unit = kind.time_unit if isinstance(kind, pl.Datetime) else "d"
            time_ns = _scaled(filled(column.cast(pl.Int64), UNREAD), unit, faults)
        elif self._pattern:
            time_ns = parse_dates(as_text(column, "time", faults).str.strip_chars(), [self._pattern])
        elif (whole := as_integers(column)) is not None:
            time_ns = self._from_numbers(filled(whole, UNREAD), None, times)
        elif kind.is_decimal():
            time_ns = self._from_numbers(*whole_and_billionths(column, UNREAD), times)
        elif kind == pl.Float32 and (column.abs() > 2**24).any():
            raise FirstlightError("the times are 32-bit floats, which round them by a minute; export them as integers")
        else:
            text = column.fill_nan(None).cast(pl.String) if kind.is_float() else as_text(column, "time", faults)
            time_ns = self._from_text(text, times)
        if len(time_ns):
            self._check(time_ns, now_ns, faults)
        return time_ns

    def read_or_else(
        self, column: pl.Series, others: Sequence[tuple["TimeReader", pl.Series]], now_ns: int, faults: Faults
    ) -> Array:
        """A row with no usable time is tried with each other reader and column. If none fits, the first fault holds."""
        time_ns = self.read(column, now_ns, own := Faults(faults.size) if others else faults)
        if others and own:
            unread = np.flatnonzero(own.mask())
            for reader, other in others:
                time_ns[unread] = reader.read(other[unread], now_ns, again := Faults(len(unread)))
                unread = unread[again.mask()]
            faults.include(unread, own.take(unread))
        return time_ns

    def describe(self) -> str:
        known = self.convention
        if self._pattern or known.order or known.unit not in UNIT_NS:
            return self._pattern or known.order or known.unit or "dates"
        return f"steps of 1{known.unit}" if known.steps else f"Unix time in {known.unit}"

    def _check(self, time_ns: Array, now_ns: int, faults: Faults) -> None:
        known, earliest, latest = self.convention, time_ns.min(), time_ns.max()
        if earliest == UNREAD:
            expected = f"--time-format {self._pattern}" if self._pattern else _FORMS
            faults.add(time_ns == UNREAD, f"the time is not understood: expected {expected}")
        if known.steps is None and len(telling := time_ns[(time_ns != UNREAD) & (time_ns != 0)]):
            known.steps = self._is_told and bool(np.median(telling) < FLOOR_NS)
        if known.steps if self._checked is None else not self._checked:
            return
        reading = f", read as {self.describe()}" if known.unit else ""
        if earliest < FLOOR_NS:
            faults.add(time_ns == 0, "the time is zero, a placeholder")
            doubt = "a placeholder or the wrong unit? (--no-check-times keeps it)"
            faults.add(time_ns < FLOOR_NS, f"the time is before 1981{reading}: {doubt}")
        if latest > now_ns + DAY_NS:
            faults.add(time_ns > now_ns + DAY_NS, f"the time is more than a day in the future{reading}")

    def _from_text(self, text: pl.Series, times: _Times) -> Array:
        """Whole numbers and dates of known patterns are read first, since a column seldom holds anything else."""
        numbers, billionths = filled(whole := text.cast(pl.Int64, strict=False), UNREAD), None
        if not len(rows := np.flatnonzero(numbers == UNREAD)):
            return self._from_numbers(numbers, None, times)
        known, dates = self.convention, np.full(len(text), UNREAD)
        dates[rows] = parse_dates(text if len(rows) == len(text) else text[rows], known.patterns, known.order)
        if len(rows := rows[dates[rows] == UNREAD]):
            rest = text[rows].str.strip_chars().fill_null("")
            times.faults.add(rows[(rest == "").to_numpy()], "no time")
            if rest.head(100).str.contains(SPREADSHEET_ROUNDED).all():
                self._doubt(rows, "has lost digits, as when a spreadsheet saves it", times)
            else:
                numbers, billionths = numbers.copy(), np.zeros(len(text), np.int64)
                numbers[rows], billionths[rows] = whole_and_billionths(rest, UNREAD)
            is_date = numbers[rows] == UNREAD
            dates[rows[is_date]] = self._from_new_dates(rest.filter(is_date), rows[is_date], times)
        elif whole.null_count() == len(whole):
            return dates
        return np.where(numbers == UNREAD, dates, self._from_numbers(numbers, billionths, times))

    def _from_numbers(self, whole: Array, billionths: Array | None, times: _Times) -> Array:
        known = self.convention
        known.unit = known.unit or self._find_unit(whole, times)
        if known.unit is None:
            return np.where(whole == 0, 0, UNREAD)
        if known.unit not in UNIT_NS:
            return parse_dates(pl.Series(whole).cast(pl.String), [known.unit])
        time_ns, unit_ns = _scaled(whole, known.unit, times.faults), UNIT_NS[known.unit]
        if billionths is not None:
            time_ns += (time_ns != UNREAD) * (billionths * (unit_ns // 10**9) + billionths * (unit_ns % 10**9) // 10**9)
        return time_ns

    def _find_unit(self, whole: Array, times: _Times) -> str | None:
        """The unit in which the most numbers are plausible times."""
        if not len(rows := np.flatnonzero((whole != UNREAD) & (whole != 0))):
            return None
        numbers = np.abs(whole[rows]) if self._any_date else whole[rows]
        latest_ns = LATEST_NS if self._any_date else times.now_ns + DAY_NS
        typical = int(np.partition(numbers, len(numbers) // 2)[len(numbers) // 2])
        if pattern := _COMPACT_DATES.get(len(str(typical))):
            dates = parse_dates(pl.Series(numbers).cast(pl.String), [pattern])
            if np.mean((dates != UNREAD) & (dates <= latest_ns)) > 0.9:
                return pattern
        votes = {
            unit: np.sum((numbers >= _NINE_DIGITS_NS // UNIT_NS[unit]) & (numbers <= latest_ns // UNIT_NS[unit]))
            for unit in _UNIX_UNITS
        }
        unit = max(votes, key=votes.__getitem__)
        if votes[unit] and 10 * votes[unit] >= np.count_nonzero(numbers > 0):
            return unit
        self._doubt(rows, _SERIAL if typical in _SERIAL_DATES else _NO_UNIT, times)
        return None

    def _from_new_dates(self, text: pl.Series, rows: Array, times: _Times) -> Array:
        known, patterns = self.convention, find_patterns(text)
        if known.order is None and (unordered := list(filter(needs_order, patterns))):
            known.order, doubtful = find_order(text, unordered, times.now_ns)
            self._doubt(rows[doubtful], _NO_ORDER, times)
        usable = [pattern for pattern in patterns if known.order or not needs_order(pattern)]
        known.patterns = list(dict.fromkeys(known.patterns + usable))[-MOST_PATTERNS:]
        return parse_dates(text, usable, known.order)

    def _doubt(self, rows: Array, reason: str, times: _Times) -> None:
        """Stops to ask, unless these times are the odd ones out, in this batch or after earlier ones."""
        if not self.convention.is_found and 10 * len(rows) > 8 * times.column.count():
            raise UnclearError(f"the time {times.column[int(rows[len(rows) // 2])]} {reason}")
        times.faults.add(rows, f"the time {reason}")


def _scaled(numbers: Array, unit: str, faults: Faults) -> Array:
    time_ns: Array = numbers * UNIT_NS[unit]
    most = LATEST_NS // UNIT_NS[unit] - 1
    if len(numbers) and not -most <= numbers.min() <= numbers.max() <= most:
        beyond = (numbers < -most) | (numbers > most)
        time_ns[beyond] = UNREAD
        reason = f"the time is outside the years 1678-2261, read in {unit}: a placeholder or the wrong unit?"
        faults.add(beyond & (numbers != UNREAD), reason)
    return time_ns
