"""Times as people write them, as nanoseconds. What a source's first times show about the rest is fixed once."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.links.events import DAY_NS, LATEST_NS, SECOND_NS
from ...state.native.arrays import Array
from .batch import Faults
from .dates import ORDERS, UNREAD, find_order, find_patterns, needs_order, parse_dates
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


class OutOfTurnError(Exception):
    """The times need a unit or an order that is not known yet, and that earlier records may still show."""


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


@dataclass(frozen=True, slots=True)
class _Unread:
    """The rows of a batch whose times are still to be read."""

    values: pl.Series
    rows: Array
    now_ns: int
    faults: Faults
    present: int  # how many rows of the whole batch have a time


class TimeReader:
    def __init__(
        self, settings: ReadSettings, known: Convention | None = None, *, any_date: bool = False, in_turn: bool = True
    ) -> None:
        """With `any_date`, times before 1970 and in the future are as good as others.

        Unless it reads `in_turn`, after all earlier records, it raises `OutOfTurnError` where it would learn.
        """
        self.convention = known = known or Convention()
        self._any_date, self._in_turn = any_date, in_turn
        self._checked = False if any_date else settings.check_times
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
        unread = _Unread(column, np.arange(len(column)), now_ns, faults, len(column) - column.null_count())
        if column.dtype in (pl.Datetime, pl.Date):
            unit = column.dtype.time_unit if isinstance(column.dtype, pl.Datetime) else "d"
            time_ns = _scaled(column.to_physical().cast(pl.Int64), unit, unread)
        elif self._pattern:
            time_ns = parse_dates(as_text(column, "time", faults).str.strip_chars(), [self._pattern])
        elif (whole := as_integers(column)) is not None:
            time_ns = self._numbers(whole, unread)
        elif column.dtype.is_decimal():
            time_ns = self._fractions(unread)
        else:
            time_ns = self._from_text(unread)
        if len(time_ns):
            self._check(time_ns, now_ns, faults)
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

    def _from_text(self, unread: _Unread) -> Array:
        column, rows, faults = unread.values, unread.rows, unread.faults
        if column.dtype == pl.Float32 and (column.abs() > 2**24).any():
            raise FirstlightError("the times are 32-bit floats, which round them by a minute; export them as integers")
        text = column.fill_nan(None).cast(pl.String) if column.dtype.is_float() else as_text(column, "time", faults)
        time_ns = np.full(len(text), UNREAD)
        # Each way of reading sees only what the ones before it left.
        for read in (self._known_dates, self._whole_numbers, self._fractions, self._new_dates):
            found = read(_Unread(text, rows, unread.now_ns, faults, unread.present))
            if found is None:
                continue
            left = np.flatnonzero(found == UNREAD)
            if len(left) == 0 and len(rows) == len(time_ns):
                return found
            time_ns[rows] = found
            rows, text = rows[left], text.gather(left).str.strip_chars()
            blank = (text.fill_null("") == "").to_numpy()
            faults.add(rows[blank], "no time")
            rows, text = rows[~blank], text.filter(~blank)
            if not len(rows):
                break
        return time_ns

    def _known_dates(self, unread: _Unread) -> Array | None:
        known = self.convention
        return parse_dates(unread.values, known.patterns, known.order) if known.patterns else None

    def _whole_numbers(self, unread: _Unread) -> Array:
        whole = unread.values.cast(pl.Int64, strict=False)
        if self.convention.unit is None and 2 * whole.count() < unread.values.count():
            return np.full(len(whole), UNREAD)  # too few to choose the unit for the rest
        return self._numbers(whole, unread)

    def _fractions(self, unread: _Unread) -> Array:
        text = unread.values
        if text.dtype == pl.String and text.count() and text.head(100).str.contains(SPREADSHEET_ROUNDED).all():
            self._ask(f"times such as {text[0]} have lost digits, as when a spreadsheet saves them", len(text), unread)
            return np.full(len(text), UNREAD)
        whole, billionths = whole_and_billionths(text)
        time_ns = self._numbers(whole, unread)
        unit_ns = UNIT_NS.get(self.convention.unit or "s", 0)
        fraction_ns = billionths * (unit_ns // 10**9) + billionths * (unit_ns % 10**9) // 10**9
        return np.where(time_ns == UNREAD, UNREAD, time_ns + fraction_ns)

    def _numbers(self, whole: pl.Series, unread: _Unread) -> Array:
        known = self.convention
        if known.unit is None and (unit := self._find_unit(whole.drop_nulls().to_numpy(), unread)):
            known.unit = unit  # never None, which could undo what another thread has just learned
        if known.unit and known.unit not in UNIT_NS:
            return parse_dates(whole.cast(pl.String), [known.unit])
        if known.unit:
            return _scaled(whole, known.unit, unread)
        numbers = filled(whole, UNREAD)
        reason = "the time is not a Unix time of the past: a placeholder or the wrong unit? (see --time-unit)"
        unread.faults.add(unread.rows[(numbers != UNREAD) & (numbers != 0)], reason)
        return np.where(numbers == 0, 0, UNREAD)

    def _find_unit(self, numbers: Array, unread: _Unread) -> str | None:
        """The unit in which the most numbers are plausible times."""
        if (count := len(numbers)) and not self._in_turn:
            raise OutOfTurnError
        numbers = np.abs(numbers[numbers != 0]) if self._any_date else numbers[numbers > 0]
        if not len(numbers):
            return None
        latest_ns = LATEST_NS if self._any_date else unread.now_ns + DAY_NS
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
        if 10 * votes[unit] >= len(numbers):
            return unit
        remedy = "give their unit with --time-unit (h for hours from 0, say), or a pattern with --time-format"
        if typical in _SERIAL_DATES:
            remedy = f"if they are a spreadsheet's dates, convert them with --query; if steps, {remedy}"
        self._ask(f"times such as {typical} are not Unix times of the past; {remedy}", count, unread)
        return None

    def _new_dates(self, unread: _Unread) -> Array:
        known, text = self.convention, unread.values
        patterns = find_patterns(text)
        if known.order is None and (unordered := list(filter(needs_order, patterns))):
            if not self._in_turn:
                raise OutOfTurnError
            known.order, doubtful = find_order(text, unordered, unread.now_ns)
            if doubtful.any():
                question = (
                    "could be read in more than one order; give --time-format day-first, month-first or a pattern"
                )
                self._ask(f"times such as {text[int(doubtful.argmax())]} {question}", doubtful.sum(), unread)
                unread.faults.add(unread.rows[doubtful], f"the time {question}")
        usable = [pattern for pattern in patterns if known.order or not needs_order(pattern)]
        if 2 * len(text) > unread.present:
            known.patterns = usable or known.patterns
        return parse_dates(text, usable, known.order)

    def _ask(self, question: str, count: int, unread: _Unread) -> None:
        """Stops to ask, unless the doubtful times are the odd ones out, in this batch or after earlier ones."""
        if not self.convention.is_found and 10 * count > 8 * unread.present:
            raise UnclearError(question)


def _scaled(whole: pl.Series, unit: str, unread: _Unread) -> Array:
    numbers, most = filled(whole, UNREAD), LATEST_NS // UNIT_NS[unit] - 1
    time_ns: Array = numbers * UNIT_NS[unit]
    if len(numbers) and not -most <= numbers.min() <= numbers.max() <= most:
        beyond = (numbers < -most) | (numbers > most)
        time_ns[beyond] = UNREAD
        reason = f"the time is outside the years 1678-2261, read in {unit}: a placeholder or the wrong unit?"
        unread.faults.add(unread.rows[beyond & (numbers != UNREAD)], reason)
    return time_ns
