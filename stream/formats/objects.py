"""JSON objects one at a time, and the paths of their fields."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain, count, islice, takewhile
from typing import Any

import msgspec

from . import limits
from .event_types import Meaning, meaning_of
from .lines import Block
from .mapping import Wanted
from .settings import ReadSettings

_UNREADABLE = (msgspec.MsgspecError, RecursionError, ValueError, ArithmeticError)
_MOST_MISSES = 10_000
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
# Python's own decoder takes the NaN that it writes, and text that is not Unicode.
_decode_as_python = json.JSONDecoder(parse_float=Decimal, parse_constant=float).decode
_FROM_PYTHON = re.compile(rb"(?s)\s*\{.*?(?:NaN|Infinity|\\u[dD]|[\x80-\xff])")


def decode_object(value: bytes) -> dict[str, Any] | None:
    try:
        return _decode(value) if value else None
    except _UNREADABLE:
        with suppress(*_UNREADABLE):
            return _decode_as_python(value.decode(errors="surrogateescape")) if _FROM_PYTHON.match(value) else None
        return None


def sample_objects(values: Sequence[bytes] | Block, settings: ReadSettings | None = None) -> list[dict[str, Any]]:
    """Some of the values that are objects, evenly spread. If any are of the event types to keep, only those."""
    step = len(values) // limits.SAMPLE_RECORDS + 1
    spread = (values[row] for start in range(step) for row in range(start, len(values), step))
    decoded, misses = (decode_object(value) for value in spread if b":" in value), count()
    objects = filter(None, takewhile(lambda record: record or next(misses) < _MOST_MISSES, decoded))
    sample = list(islice(objects, limits.SAMPLE_RECORDS))
    if not (settings and (field := type_field(sample, settings))):
        return sample
    kept = (record for record in chain(sample, objects) if is_of_type(record, field, settings))
    return list(islice(kept, limits.SAMPLE_RECORDS)) or sample


def type_field(sample: Sequence[dict[str, Any]], settings: ReadSettings) -> str | None:
    """The field that --event-type applies to."""
    if settings.query or not settings.event_type:
        return None
    return Wanted({"type": settings.event_field}, ["type"]).find_in(*field_names(sample)).get("type")


def is_of_type(record: dict[str, Any], field: str, settings: ReadSettings) -> bool:
    """Whether it makes a link or withdraws one."""
    return meaning_of(str(locate(record, field)[1]), settings) in (Meaning.LINK, Meaning.REMOVAL)


def field_names(sample: Sequence[dict[str, Any]]) -> list[list[str]]:
    """Those that most records fill, so that an odd one cannot confuse the mapping; those that any fills; and all."""
    fields = [field for record in sample for field in _fields(record, limits.FIELD_DEPTH)]
    filled = Counter(path for path, value in fields if value is not None and not isinstance(value, list))
    common = [path for path, records in filled.items() if 2 * records > len(sample)]
    return [common, list(filled), list(dict(fields))]


def locate(record: Any, path: str) -> tuple[list[str], Any]:
    """The keys that lead to a field, if it is there, and its value. A dot may be a step or part of a key."""
    if type(record) is dict:
        if path in record:
            return [path], record[path]
        dot = 0
        while (dot := path.find(".", dot + 1)) > 0:
            keys, value = locate(record.get(path[:dot]), path[dot + 1 :])
            if keys:
                return [path[:dot], *keys], value
    return [], None


def _fields(record: dict[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if key.isprintable() and not isinstance(value, dict):
            yield key, value
        elif key.isprintable() and depth > 1:
            yield from ((f"{key}.{path}", inner) for path, inner in _fields(value, depth - 1))
