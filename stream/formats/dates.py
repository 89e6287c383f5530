"""Written dates: from the look of one to the pattern that Polars parses it with."""

import re
from typing import Literal

import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.links.events import DAY_NS, EARLIEST_NS, LATEST_NS
from ...state.native.arrays import Array
from .numbers import filled

UNREAD = EARLIEST_NS
"""Stands for a time that could not be read."""

ORDERS = {"day-first": {"{first}": "%d", "{second}": "%m"}, "month-first": {"{first}": "%m", "{second}": "%d"}}

MOST_PATTERNS = 16
# These see a shape: a date with every digit made 0, and `#` for the offset +00:00.
# In a pattern, `{first}` and `{second}` are the day and the month, in an order still to be found.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_PARTS = [
    (r"^00000000T000000", "%Y%m%dT%H%M%S"),
    (r"00?:00:00( ?)[ap]m", r"%I:%M:%S\1%p"),
    (r"00?:00( ?)[ap]m", r"%I:%M\1%p"),
    # Polars is seven times faster on patterns of fixed width, so `%.f` and `%#z` are the last resort.
    (r"(?<!0)00?:00:00", "%H:%M:%S"),
    (r"(?<=%S)([.,])000(?!0)", r"\1%3f"),
    (r"(?<=%S)([.,])0{6}(?!0)", r"\1%6f"),
    (r"(?<=%S)\.0+", "%.f"),
    (r"(?<![+\-0])00?:00", "%H:%M"),
    (r"(?<=[MSfp])( ?)[+-]00(?::?00)?", r"\1%#z"),
    (r"^0000([-/.])00?\1(?:00?)", r"%Y\1%m\1%d"),
    (r"^0000年00?月00?日", "%Y年%m月%d日"),
    (r"^00?\.00?\.", "%d.%m."),
    (r"^00?([-/])00?\1", r"{first}\1{second}\1"),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", "%A"),
    (rf"(?<![0-9a-z])00?([-/ ]){_MONTH}[a-z]*", r"%d\1%B"),
    (rf"\b{_MONTH}[a-z]*( +)00?\b", r"%B\1%d"),
    (r"(?<!0)0000(?!0)", "%Y"),
    (r"(?<=[-/. ])00(?!0)", "%y"),
]
_LEFT_OVER = r"%[.#36]?\w|\{\w+\}|UTC|GMT|#$|[-/.,:TZ 年月日]"
_FIELDS = ("%Y|%y", "%m|%B|{first}", "%d|{second}")


def find_patterns(text: pl.Series) -> list[str]:
    """The patterns of these dates, commonest first."""
    sample = text.gather_every(len(text) // 5000 + 1)
    patterns = _patterns(sample)
    if len(sample) < len(text):
        missed = text.filter(parse_dates(text, patterns, "day-first") == UNREAD)
        patterns += _patterns(missed.filter(parse_dates(missed, patterns, "month-first") == UNREAD))
    return list(dict.fromkeys(patterns))[:MOST_PATTERNS]


def needs_order(pattern: str) -> bool:
    return "{first}" in pattern


def find_order(text: pl.Series, patterns: list[str], now_ns: int) -> tuple[str | None, Array]:
    """Whether the day or the month comes first, if the dates show it; and if not, which rows are in doubt."""
    dates = {order: parse_dates(text, patterns, order) for order in ORDERS}
    day_first, month_first = (dates[order] != UNREAD for order in ORDERS)
    only_day, only_month = np.sum(day_first & ~month_first), np.sum(month_first & ~day_first)
    either = day_first | month_first
    # One mistyped date must not decide for a thousand others.
    if max(only_day, only_month) <= max(10 * min(only_day, only_month), either.sum() // 100):
        return None, either
    order = "day-first" if only_day > only_month else "month-first"
    # 24-03-15 may also start with its year.
    rivals = [re.sub(r"{first}(.){second}.%y", r"%y\1%m\1%d", pattern) for pattern in patterns if "%y" in pattern]
    year_first = parse_dates(text, rivals)
    if np.sum((year_first != UNREAD) & (year_first < now_ns + DAY_NS)) >= np.sum(dates[order] != UNREAD):
        return None, either
    return order, np.zeros(len(text), bool)


def parse_dates(text: pl.Series, patterns: list[str], order: str | None = None) -> Array:
    """Each date by the first pattern that fits it, or `UNREAD`. One with no offset is in UTC."""
    time_ns = np.full(len(text), UNREAD)
    for pattern in patterns:
        for place, field in ORDERS.get(order or "", {}).items():
            pattern = pattern.replace(place, field)
        unread = np.flatnonzero(time_ns == UNREAD)
        if len(unread) == len(text):
            time_ns[:] = _parsed(text, pattern)
        elif len(unread):
            time_ns[unread] = _parsed(text[unread], pattern)
    return time_ns


def _parsed(text: pl.Series, pattern: str) -> Array:
    if re.search("%[HI]", pattern) and "%M" not in pattern:  # Polars takes no hour without a minute
        text, pattern = text + ":00", f"{pattern}:%M"

    def in_unit(unit: Literal["us", "ns"]) -> Array:
        return filled(text.str.to_datetime(pattern, time_unit=unit, strict=False, cache=False).cast(int), UNREAD)

    try:
        # In nanoseconds, a placeholder such as 9999-12-31 would wrap around to some other year.
        microseconds = in_unit("us")
        is_finer = re.search(r"%\.?9?f", pattern) and text.str.contains(r"\.[0-9]{7}").any()
        time_ns = in_unit("ns") if is_finer else microseconds * 1000
    except pl.exceptions.PolarsError as error:
        raise FirstlightError(f"--time-format {pattern}: {str(error).splitlines()[0]}") from None
    return np.where((microseconds > EARLIEST_NS // 1000) & (microseconds < LATEST_NS // 1000), time_ns, UNREAD)


def _patterns(text: pl.Series) -> list[str]:
    text = text.filter(text.str.len_bytes().is_between(6, 64))
    shapes = text.str.replace(r"\+00:00$", "#").str.replace_all("[0-9]", "0").alias("shape")
    commonest = shapes.value_counts().sort("count", "shape", descending=True)["shape"].head(500)
    return list(dict.fromkeys(filter(None, map(_pattern_for, commonest))))[:MOST_PATTERNS]


def _pattern_for(shape: str) -> str | None:
    """None unless all of the text is understood and it has a year, a month and a day."""
    if re.search("[%{}]", shape):
        return None
    for part, pattern in _PARTS:
        shape = re.sub(part, pattern, shape, count=1, flags=re.IGNORECASE)
    complete = all(len(re.findall(field, shape)) == 1 for field in _FIELDS)
    return re.sub("#$", "+00:00", shape) if complete and not re.sub(_LEFT_OVER, "", shape) else None
