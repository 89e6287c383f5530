"""Counts, times and durations as people write and read them."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import durationpy

from ..state.errors import FirstlightError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_TWO_DIGITS = [f"{number:02}" for number in range(60)]


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def duration_ns(text: str, flag: str) -> int:
    """A positive duration such as `30d`, `1h30m`, `5min`, `6mo` or `1y`. A month is 30 days and a year 365."""
    try:
        nanoseconds: int = _duration(text) // _MICROSECOND * 1000
    except (ValueError, OverflowError):
        nanoseconds = 0
    if not 0 < nanoseconds < 2**62:
        raise FirstlightError(f"{flag} must be a duration such as 90s, 5min, 12h, 30d, 6mo or 1y, not {text!r}")
    return nanoseconds


def duration_text(duration: timedelta) -> str:
    """As `duration_ns` reads it, in the largest unit that divides it."""
    units = {"d": timedelta(days=1), "h": timedelta(hours=1), "min": timedelta(minutes=1), "s": timedelta(seconds=1)}
    name, unit = next(((name, unit) for name, unit in units.items() if not duration % unit), ("us", _MICROSECOND))
    return f"{duration // unit}{name}"


def unmistakable_duration_ns(text: str, flag: str) -> int:
    """For a setting that drops data, where minutes taken for months would be found out too late."""
    refuse_bare_minutes(text, flag)
    return duration_ns(text, flag)


def is_bare_minutes(text: str) -> bool:
    """Like `6m`, which many would write for six months."""
    return re.fullmatch(r"[\d.]+m", text) is not None


def refuse_bare_minutes(text: str, flag: str) -> None:
    if is_bare_minutes(text):
        raise FirstlightError(f"{flag} {text} could be minutes or months; write {text}in or {text}o")


def is_from_zero(text: str) -> bool:
    """Whether a time is written as a duration from zero, and not as a date or a Unix time."""
    return "-" not in text and re.fullmatch(r"0+\D*|\d{9,}(\.\d+)?[mun]?s?", text) is None


def date_ns(text: str, flag: str) -> int:
    """A `moment_ns` among times that are dates."""
    nanoseconds = moment_ns(text, flag)
    if is_from_zero(text):
        raise FirstlightError(
            f"{flag} {text} counts from 1970, not back from now, and these times are dates; give one such as 2024-03-01"
        )
    return nanoseconds


def moment_ns(text: str, flag: str) -> int:
    """An ISO 8601 date or time (UTC unless it has an offset), Unix seconds, or a duration from zero like `15000h`."""
    try:
        if text.isdecimal() and len(text) in (9, 10):  # any other length could be a year, a date or milliseconds
            text += "s"
        moment = datetime.fromisoformat(text) if "-" in text else _EPOCH + _duration(text)
    except (ValueError, OverflowError):
        raise FirstlightError(
            f"{flag} must be like 2024-03-01, 2024-03-01T12:00Z, 1709294400 or 15000h, not {text!r}"
        ) from None
    nanoseconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND * 1000
    return max(-(2**63), min(nanoseconds, 2**63 - 1))


def _duration(text: str) -> timedelta:
    duration: timedelta = durationpy.from_str(text.replace("min", "m").replace("mo", "mm"))
    return duration


def rfc3339(time_ns: int) -> str:
    """In UTC, with as many digits of a second as it takes."""
    seconds, fraction = divmod(int(time_ns), 10**9)
    hour, minute = seconds // 3600 % 24, seconds // 60 % 60
    whole = f"{_date(seconds // 86_400)}T{_TWO_DIGITS[hour]}:{_TWO_DIGITS[minute]}:{_TWO_DIGITS[seconds % 60]}"
    return f"{whole}.{fraction:09d}".rstrip("0") + "Z" if fraction else f"{whole}Z"


@lru_cache(20_000)  # an answer about one user has dozens of times, and `datetime` takes three times as long
def _date(day: int) -> str:
    return (_EPOCH + timedelta(days=day)).date().isoformat()


def from_rfc3339(text: str) -> int:
    """The inverse of `rfc3339`, to the nanosecond."""
    whole, _, fraction = text.removesuffix("Z").partition(".")
    return moment_ns(whole, "a time") + int(fraction.ljust(9, "0"))


def without_middle(text: str, longest: int) -> str:
    """Cut in the middle, since ids often differ only at their ends."""
    return text if len(text) <= longest else text[: longest // 2] + "…" + text[len(text) - (longest - 1) // 2 :]
