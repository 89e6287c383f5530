"""Times as people write them, as nanoseconds. What a source's first times show about the rest is fixed once."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...state.arrays import Array
from ...state.errors import FirstlightError
from ...state.events import DAY_NS, EARLIEST_NS, LATEST_NS, SECOND_NS
from .batch import Faults
from .ids import as_text
from .mapping import UnclearError
from .settings import ReadSettings
from .spellings import ORDERS, needs_order, pattern_for

UNIT_NS = {"s": SECOND_NS, "ms": 10**6, "us": 10**3, "ns": 1, "m": 60 * SECOND_NS, "h": 3600 * SECOND_NS, "d": DAY_NS}
FLOOR_NS = 10**8 * SECOND_NS
"""March 1973. Any time up to the year 5000 falls below it when read in too small a unit."""

_UNIX_UNITS = ("s", "ms", "us", "ns")
_COMPACT_DATES = {8: "%Y%m%d", 14: "%Y%m%d%H%M%S"}
_MOST_PATTERNS = 16
_UNREAD = EARLIEST_NS

_FORMS = "Unix time, ISO 8601 such as 2024-03-01T12:00:00Z, or a date with its year; for others give --time-format"


@dataclass(slots=True)
class Convention:
    """How one source writes its times. None is not known yet."""

    unit: str | None = None  # of numbers; or a pattern, if they are dates such as 20240301
    order: str | None = None  # of day and month
    checked: bool | None = None
    patterns: list[str] = field(default_factory=list)  # seen so far, to be tried first


class TimeReader:
    def __init__(self, settings: ReadSettings, known: Convention | None = None, *, any_date: bool = False) -> None:
        """With `any_date`, times before 1970 and in the future are as good as others."""
        self.convention = known = known or Convention()
        self._any_date = any_date
        self._pattern = None if settings.time_format in ORDERS else settings.time_format
        if settings.time_format in ORDERS:
            known.order = settings.time_format
        if settings.time_unit not in (None, known.unit):
            known.unit, known.checked = settings.time_unit, None
        if any_date or settings.check_times is not None:
            known.checked = not any_date and settings.check_times
        elif known.unit in ("m", "h", "d"):
            known.checked = False
        elif known.checked is None and not (settings.time_unit or self._pattern):
            known.checked = True

    def read(self, column: pl.Series, now_ns: int, faults: Faults) -> Array:
        """One time a row. Rows with no usable time are added to `faults`."""
        if column.dtype in (pl.Datetime, pl.Date):
            time_ns = _from_moments(column, faults)
        elif column.dtype == pl.Int64 and not self._pattern:
            time_ns = self._from_numbers(column, None, now_ns, faults)
        else:
            time_ns = self._from_text(column, now_ns, faults)
        if column.null_count():
            faults.add(column.is_null().to_numpy(), "no time")
        if len(time_ns):
            self._check(time_ns, now_ns, faults)
        return time_ns

    def describe(self) -> str:
        known = self.convention
        if self._pattern or known.order or not known.unit or "%" in known.unit:
            return self._pattern or known.order or known.unit or "dates"
        return f"Unix time in {known.unit}" if known.checked or self._any_date else f"steps of 1{known.unit}"

    def _check(self, time_ns: Array, now_ns: int, faults: Faults) -> None:
        known, earliest, latest = self.convention, time_ns.min(), time_ns.max()
        if earliest == _UNREAD:
            expected = f"--time-format {self._pattern}" if self._pattern else _FORMS
            faults.add(time_ns == _UNREAD, f"the time is not understood: expected {expected}")
        if known.checked is None and len(telling := time_ns[(time_ns != _UNREAD) & (time_ns != 0)]):
            known.checked = bool(np.median(telling) >= FLOOR_NS)
        if known.checked is False:
            return
        unit = f", read as {self.describe()}" if known.unit else ""
        if earliest < FLOOR_NS:
            faults.add(time_ns == 0, "the time is zero, a placeholder")
            faults.add(
                time_ns < FLOOR_NS,
                f"the time is before March 1973{unit}: a placeholder or the wrong unit? (--no-check-times keeps it)",
            )
        if latest > now_ns + DAY_NS:
            faults.add(time_ns > now_ns + DAY_NS, f"the time is more than a day in the future{unit}")

    def _from_text(self, column: pl.Series, now_ns: int, faults: Faults) -> Array:
        if self._pattern:
            return _parsed(as_text(column, "time", faults).str.strip_chars(), self._pattern)
        if column.dtype.is_integer():
            return self._from_numbers(column.cast(pl.Int64, strict=False), None, now_ns, faults)
        text = column.fill_nan(None).cast(pl.String) if column.dtype.is_float() else as_text(column, "time", faults)
        time_ns = np.full(len(text), _UNREAD)
        rows = np.arange(len(text))
        # Each way of reading sees only what the ones before it left.
        for read in (self._known_dates, self._whole_numbers, self._any_numbers, self._new_dates):
            if (found := read(text, rows, now_ns, faults)) is not None:
                time_ns[rows] = found
                unread = np.flatnonzero(found == _UNREAD)
                if not len(unread):
                    break
                rows, text = rows[unread], text.gather(unread).str.strip_chars()
        else:
            faults.add(rows[(text.fill_null("") == "").to_numpy()], "no time")
        return time_ns

    def _known_dates(self, text: pl.Series, rows: Array, now_ns: int, faults: Faults) -> Array | None:
        return self._dates(text, self.convention.patterns[:1]) if self.convention.patterns else None

    def _whole_numbers(self, text: pl.Series, rows: Array, now_ns: int, faults: Faults) -> Array | None:
        whole = text.cast(pl.Int64, strict=False)
        if self.convention.unit is None and whole.null_count() > text.null_count():
            return None  # all the numbers must have a say in the unit
        return self._from_numbers(whole, None, now_ns, faults, rows)

    def _any_numbers(self, text: pl.Series, rows: Array, now_ns: int, faults: Faults) -> Array | None:
        text = text.str.strip_chars().str.replace(",", ".", literal=True)
        billionths = text.cast(pl.Decimal(38, 9), strict=False).to_physical()
        if billionths.null_count() == len(text):
            return None
        if self.convention.unit is None and text.drop_nulls().str.contains(r"^\d\.\d{1,5}E\+\d\d$").all():
            raise UnclearError(f"times such as {text.drop_nulls()[0]} have lost digits, as a spreadsheet rounds them")
        whole = (billionths // 10**9).cast(pl.Int64, strict=False)
        fraction = (billionths % 10**9).cast(pl.Int64).fill_null(0).to_numpy()
        return self._from_numbers(whole, fraction, now_ns, faults, rows)

    def _from_numbers(
        self, whole: pl.Series, billionths: Array | None, now_ns: int, faults: Faults, rows: Array | None = None
    ) -> Array:
        known = self.convention
        known.unit = known.unit or self._unit_of(whole.drop_nulls(), now_ns, faults.size)
        if known.unit and "%" in known.unit:
            return _parsed(whole.cast(pl.String), known.unit)
        unit_ns = UNIT_NS[known.unit or "s"]
        time_ns = _scaled(whole, unit_ns, faults, rows, f"{known.unit or 's'}: is it in another unit?")
        if billionths is not None:
            time_ns = time_ns + (billionths * (unit_ns // 10**9) if unit_ns >= 10**9 else billionths * unit_ns // 10**9)
        return time_ns

    def _unit_of(self, whole: pl.Series, now_ns: int, size: int) -> str | None:
        """The unit in which most of the numbers are plausible times."""
        numbers = whole.to_numpy()
        numbers = np.abs(numbers[numbers != 0]) if self._any_date else numbers[numbers > 0]
        if not len(numbers):
            return None
        typical = int(np.sort(numbers)[len(numbers) // 2])
        if pattern := _COMPACT_DATES.get(len(str(typical))):
            dates = _parsed(pl.Series(numbers).cast(pl.String), pattern)
            if np.mean(dates > -70 * 366 * DAY_NS) > 0.9 and np.median(dates) < now_ns + 3660 * DAY_NS:
                return pattern
        latest_ns = LATEST_NS if self._any_date else now_ns + DAY_NS
        votes = {
            unit: np.count_nonzero((numbers >= FLOOR_NS // UNIT_NS[unit]) & (numbers <= latest_ns // UNIT_NS[unit]))
            for unit in _UNIX_UNITS
        }
        unit = max(votes, key=votes.__getitem__)
        if 10 * votes[unit] >= len(numbers):
            return unit
        if 2 * len(numbers) > size:
            raise UnclearError(
                f"times such as {typical} are not Unix times of the past; give their unit with --time-unit"
                " (h for hours from 0, say), or a pattern with --time-format"
            )
        return None

    def _new_dates(self, text: pl.Series, rows: Array, now_ns: int, faults: Faults) -> Array | None:
        known = self.convention
        dated = text.str.strip_chars()
        shapes = dated.filter(dated.str.len_bytes().is_between(6, 64)).str.replace_all("[0-9]", "0")
        commonest = shapes.alias("shape").value_counts().sort("count", "shape", descending=True)["shape"].head(500)
        patterns = list(dict.fromkeys(filter(None, map(pattern_for, commonest))))[:_MOST_PATTERNS]
        if known.order is None and (open_patterns := list(filter(needs_order, patterns))):
            self._settle_order(dated, open_patterns, rows, faults)
        usable = [pattern for pattern in patterns if known.order or not needs_order(pattern)]
        if usable and 2 * len(text) > faults.size:
            known.patterns = usable
        return self._dates(dated, usable)

    def _settle_order(self, text: pl.Series, patterns: list[str], rows: Array, faults: Faults) -> None:
        day_first, month_first = (self._dates(text, patterns, order) != _UNREAD for order in ORDERS)
        only_day, only_month = np.sum(day_first & ~month_first), np.sum(month_first & ~day_first)
        either = day_first | month_first
        # One mistyped date must not decide for a thousand others.
        if max(only_day, only_month) > max(10 * min(only_day, only_month), either.sum() // 100):
            self.convention.order = "day-first" if only_day > only_month else "month-first"
        elif either.any():
            question = "could have the day or the month first; give --time-format day-first or month-first"
            if 2 * either.sum() > faults.size:
                raise UnclearError(f"times such as {text[int(either.argmax())]} {question}")
            faults.add(rows[either], f"the time {question}")

    def _dates(self, text: pl.Series, patterns: list[str], order: str | None = None) -> Array:
        time_ns = np.full(len(text), _UNREAD)
        fields = ORDERS.get(order or self.convention.order or "", {})
        for number, pattern in enumerate(patterns):
            unread = np.flatnonzero(time_ns == _UNREAD)
            time_ns[unread] = _parsed(text.gather(unread) if number else text, pattern.format(**fields))
        return time_ns


def _parsed(text: pl.Series, pattern: str) -> Array:
    try:
        moments = text.str.to_datetime(pattern, time_unit="ns", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise FirstlightError(f"--time-format {pattern}: {str(error).splitlines()[0]}") from None
    return _filled(moments.to_physical())


def _from_moments(column: pl.Series, faults: Faults) -> Array:
    unit = column.dtype.time_unit if isinstance(column.dtype, pl.Datetime) else "d"
    return _scaled(column.to_physical().cast(pl.Int64), UNIT_NS[unit], faults, None, "a date")


def _scaled(whole: pl.Series, unit_ns: int, faults: Faults, rows: Array | None, read_as: str) -> Array:
    numbers, most = _filled(whole), LATEST_NS // unit_ns - 1
    time_ns: Array = numbers * unit_ns
    if len(numbers) and not -most <= numbers.min() <= numbers.max() <= most:
        beyond = (numbers < -most) | (numbers > most)
        time_ns[beyond] = _UNREAD
        beyond &= numbers != _UNREAD
        faults.add(beyond if rows is None else rows[beyond], f"the time is outside 1678-2261, read as {read_as}")
    return time_ns


def _filled(numbers: pl.Series) -> Array:
    return (numbers.fill_null(_UNREAD) if numbers.null_count() else numbers).to_numpy()
