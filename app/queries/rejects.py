"""Why records were rejected, from the end of a state folder's rejected.jsonl."""

import os
from contextlib import suppress
from pathlib import Path

import orjson

from .answers import RejectReason

_LOOKED_AT_BYTES = 2**18
_MOST_REASONS = 10


def latest_reasons(file: Path) -> list[RejectReason]:
    """The commonest first, each with its latest record."""
    reasons: dict[str, RejectReason] = {}
    for line in _last_lines(file):
        with suppress(orjson.JSONDecodeError):  # the first line may be cut, and the last half written
            if isinstance(row := orjson.loads(line), dict) and "record" in row:
                count = reasons[row["reason"]]["records"] if row["reason"] in reasons else 0
                reasons[row["reason"]] = {"reason": row["reason"], "records": count + 1, "latest": row}
    return sorted(reasons.values(), key=lambda each: -each["records"])[:_MOST_REASONS]


def _last_lines(file: Path) -> list[bytes]:
    try:
        with file.open("rb") as opened:
            opened.seek(max(opened.seek(0, os.SEEK_END) - _LOOKED_AT_BYTES, 0))
            return opened.read(_LOOKED_AT_BYTES).splitlines()
    except FileNotFoundError:
        return []
