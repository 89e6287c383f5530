"""Times and durations as people write and read them."""

from datetime import UTC, datetime, timedelta

import durationpy

from ..state.errors import FirstlightError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def duration_ns(text: str, flag: str) -> int:
    """A positive duration such as `30d`, `12h` or `1h30m`."""
    try:
        nanoseconds: int = durationpy.from_str(text) // _MICROSECOND * 1000
    except (ValueError, OverflowError):
        nanoseconds = 0
    if not 0 < nanoseconds < 2**62:
        raise FirstlightError(f"{flag} must be a duration such as 30d, 12h or 90s, not {text!r}")
    return nanoseconds


def moment_ns(text: str, flag: str) -> int:
    """An ISO 8601 date or time (UTC unless it has an offset), Unix seconds, or a duration from zero like `15000h`."""
    try:
        if text.isdecimal() and len(text) in (9, 10):  # any other length could be a year, a date or milliseconds
            text += "s"
        moment = datetime.fromisoformat(text) if "-" in text else _EPOCH + durationpy.from_str(text)
    except (ValueError, OverflowError):
        raise FirstlightError(
            f"{flag} must be like 2024-03-01, 2024-03-01T12:00Z, 1709294400 or 15000h, not {text!r}"
        ) from None
    nanoseconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND * 1000
    return max(-(2**63), min(nanoseconds, 2**63 - 1))


def rfc3339(time_ns: int) -> str:
    """In UTC, with as many digits of a second as it takes."""
    seconds, fraction = divmod(int(time_ns), 10**9)
    whole = (_EPOCH + timedelta(seconds=seconds)).isoformat()[:19]
    return f"{whole}.{fraction:09d}".rstrip("0").rstrip(".") + "Z" if fraction else f"{whole}Z"


def from_rfc3339(text: str) -> int:
    """The inverse of `rfc3339`, to the nanosecond."""
    whole, _, fraction = text.removesuffix("Z").partition(".")
    return moment_ns(whole, "a time") + int(fraction.ljust(9, "0"))
