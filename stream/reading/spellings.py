"""From the look of a written date to the pattern that Polars parses it with."""

import re

# These see a shape: a date with every digit made 0. `{first}` and `{second}` are day and month in an unknown order.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_PARTS = [
    (re.compile(shape, re.IGNORECASE), pattern)
    for shape, pattern in [
        (r"^00000000T000000", "%Y%m%dT%H%M%S"),
        (r"00?:00:00( ?)[ap]m", r"%I:%M:%S\1%p"),
        (r"00?:00( ?)[ap]m", r"%I:%M\1%p"),
        (r"00?:00:00(?:\.0+)?", "%H:%M:%S%.f"),
        (r"(?<![+\-0])00?:00", "%H:%M"),
        (r"(?<=[MSfp])( ?)(?:Z|[+-]00(?::?00)?)", r"\1%#z"),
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
]
_LEFT_OVER = re.compile(r"%[.#]?\w|\{\w+\}|UTC|GMT|[-/.,:TZ 年月日]")
_FIELDS = ("%Y|%y", "%m|%B|{first}", "%d|{second}")

ORDERS = {"day-first": {"first": "%d", "second": "%m"}, "month-first": {"first": "%m", "second": "%d"}}


def pattern_for(shape: str) -> str | None:
    """None unless all of the text is understood and it has a year, a month and a day."""
    if re.search("[%{}]", shape):
        return None
    for part, pattern in _PARTS:
        shape = part.sub(pattern, shape, count=1)
    complete = all(len(re.findall(field, shape)) == 1 for field in _FIELDS)
    return shape if complete and not _LEFT_OVER.sub("", shape) else None


def needs_order(pattern: str) -> bool:
    return "{first}" in pattern
