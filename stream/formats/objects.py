"""The mapped fields of JSON objects, and of records decoded to dictionaries."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import msgspec

from ...state.errors import FirstlightError
from . import limits
from .batch import Column, Faults, Role
from .event_types import Meaning, meaning_of
from .ids import column_of
from .mapping import Mapping, Wanted
from .nesting import JSON_STRING, SHORTEST_TOO_DEEP, is_too_deep
from .settings import ReadSettings

_UNNAMEABLE = re.compile(r'["\\\x00-\x1f]')  # msgspec takes no key with one of these
_STRING_OR_NAN = re.compile(b"(%s)|NaN" % JSON_STRING.pattern, re.DOTALL)
_EXACT_OBJECT = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal)
NOT_JSON, NOT_AN_OBJECT = "not valid JSON", "not a JSON object"
OTHER_VALUE = r'^\s*(?:\[|(?:".*"|-?[0-9][0-9.eE+-]*|true|false|null)\s*$)'
UNREADABLE = (msgspec.MsgspecError, RecursionError, ValueError, ArithmeticError)


def within_limits(values: list[Any], faults: Faults) -> list[Any]:
    """With an empty value in place of any JSON text that is too long or too deep."""
    if max(map(len, values), default=0) <= SHORTEST_TOO_DEEP:
        return values
    kept = list(values)
    for row, value in enumerate(values):
        if len(value) > SHORTEST_TOO_DEEP and isinstance(value, bytes):
            too_long = len(value) > limits.RECORD_BYTES
            if too_long or is_too_deep(value):
                faults.add([row], limits.TOO_LONG if too_long else limits.TOO_DEEP)
                kept[row] = b""
    return kept


def sample_objects(values: Sequence[Any], settings: ReadSettings | None = None) -> list[dict[str, Any]]:
    """Some of the values that are objects, evenly spread. If any are of the event types to keep, only those."""
    step = len(values) // limits.SAMPLE_RECORDS + 1
    spread = (values[row] for start in range(step) for row in range(start, len(values), step))
    objects = filter(None, map(_object, spread))
    sample = list(islice(objects, limits.SAMPLE_RECORDS))
    if not (sample and settings and settings.event_type):
        return sample
    field = find_fields(sample, Wanted({"type": settings.event_field}))["type"]
    kept = (record for record in chain(sample, objects) if is_of_type(record, field, settings))
    return list(islice(kept, limits.SAMPLE_RECORDS)) or sample


def is_of_type(record: dict[str, Any], field: str, settings: ReadSettings) -> bool:
    """Whether it makes a link or withdraws one."""
    return meaning_of(str(locate(record, field)[1]), settings) in (Meaning.LINK, Meaning.REMOVAL)


def field_paths(sample: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(path for record in sample for path, _ in _fields(record, limits.FIELD_DEPTH)))


def find_fields(sample: Sequence[dict[str, Any]], wanted: Wanted) -> Mapping:
    """Goes first by the fields that most records fill, so that an odd record cannot confuse the mapping."""
    fields = [field for record in sample for field in _fields(record, limits.FIELD_DEPTH)]
    filled = Counter(path for path, value in fields if value is not None)
    common = [path for path, count in filled.items() if 2 * count > len(sample)]
    return wanted.find_in(common, list(filled), list(dict.fromkeys(path for path, _ in fields)))


class FieldReader:
    """Decodes only the mapped fields. In `a.b` the dot may be a step into an object or part of a key."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        self._keys = list(dict.fromkeys(key for path in mapping.values() for key in _first_keys(path)))
        fields = [(f"f{number}", Any, msgspec.field(default=None, name=key)) for number, key in enumerate(self._keys)]
        if any(map(_UNNAMEABLE.search, self._keys)):
            raise FirstlightError("a field's name cannot hold a quote, a backslash or a control character")
        self._record = msgspec.defstruct("Record", fields, gc=False)
        self._decode = msgspec.json.Decoder(self._record, float_hook=Decimal).decode

    def columns(self, values: Sequence[Any], faults: Faults) -> dict[Role, Column]:
        """`values` are JSON texts or dictionaries."""
        records: list[Any] = []
        remaining = iter(values)
        while len(records) < len(values):
            try:
                records.extend(map(self._decode, remaining))  # keeps what came before a failure
            except (*UNREADABLE, TypeError) as error:
                value = values[len(records)]
                record = value if isinstance(value, dict) else _with_nan(value)
                if record is None:
                    faults.add([len(records)], _reason(error, value))
                records.append(self._record(*map((record or {}).get, self._keys)))
        return {role: column_of(self._values(records, path), role, faults) for role, path in self.mapping.items()}

    def _values(self, records: list[Any], path: str) -> list[Any]:
        values: list[Any] = []
        for key in _first_keys(path):
            found = list(map(attrgetter(f"f{self._keys.index(key)}"), records))
            if rest := path[len(key) + 1 :]:
                found = [locate(value, rest)[1] for value in found]
            values = [new if old is None else old for old, new in zip(values, found, strict=True)] if values else found
            if rest and None not in values:
                break
        return values


def locate(record: Any, path: str) -> tuple[list[str], Any]:
    """The keys that lead to a field, if it is there, and its value."""
    if type(record) is dict:
        if path in record:
            return [path], record[path]
        key, _, rest = path.partition(".")
        keys, value = locate(record.get(key), rest)
        if keys:
            return [key, *keys], value
    return [], None


def _first_keys(path: str) -> list[str]:
    steps = path.split(".")
    return [".".join(steps[:count]) for count in range(1, len(steps) + 1)]


def _object(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, dict) and b":" not in bytes(value):  # spares an exception for each blank line
        return None
    try:
        return value if isinstance(value, dict) else msgspec.json.decode(value, type=dict)
    except UNREADABLE:
        return _with_nan(bytes(value))


def _with_nan(json: bytes) -> dict[str, Any] | None:
    """The object, if all that is wrong with it is a bare NaN, which Python writes for a missing number."""
    if b"NaN" not in json:
        return None
    try:
        return _EXACT_OBJECT.decode(_STRING_OR_NAN.sub(lambda found: found[1] or b"null", json))
    except UNREADABLE:
        return None


def _fields(record: dict[str, Any], depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if _UNNAMEABLE.search(key) or isinstance(value, list):
            continue
        if not isinstance(value, dict):
            yield key, value
        elif depth > 1:
            yield from ((f"{key}.{path}", inner) for path, inner in _fields(value, depth - 1))


def _reason(error: Exception, value: bytes) -> str:
    if value[:2] == b"\0\0":
        return "not JSON; if the value is Avro or Protobuf, give --schema-registry"
    if isinstance(error, RecursionError):
        return limits.TOO_DEEP
    if isinstance(error, UnicodeDecodeError):
        return "the record is not UTF-8 text"
    return NOT_AN_OBJECT if re.match(OTHER_VALUE.encode(), value) else NOT_JSON
