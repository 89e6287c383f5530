"""rejected.jsonl: the newest records that could not be used, and lines that count those left out."""

import json
import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from ...state.errors import FirstlightError
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from .disk import append_to_file, drop_torn_line, json_lines, replace_file, yielding
from .tombstones import hashes_of

NAME = "rejected.jsonl"
MOST_BYTES = 8 * 2**20
"""A file that would grow past this is cut to its newest half."""

_NOTE = b'{"left_out":'
_QUOTING = ("reason", "record")
_WORD_START, _WORD_END = re.compile(r"(?<!\w)"), re.compile(r"(?!\w)")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_FIELDS = [_QUOTED, *map(re.compile, (r"[^,\r\n]+", r"[^\t\r\n]+", r"""[^\s,;|"'\\]+""", r"[\w.@-]+", r"\w+"))]

Row = Mapping[str, Any]


class RejectFile:
    """Rows wait in memory until `write`. People may delete the file at any time."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        self._waiting: list[bytes] = []

    @property
    def size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def cut_back(self, size: int) -> None:
        """Drops what a crash left uncommitted."""
        if self.size > size:
            os.truncate(self._path, size)
            drop_torn_line(self._path)

    def add(self, rows: Sequence[Row], left_out: int = 0) -> None:
        if rows or left_out:
            added = [json_lines([row]) for row in yielding(rows)] + _note(left_out)
            self._waiting = _newest(self._waiting + added, MOST_BYTES // 2)

    def write(self, erased_hashes: Array) -> None:
        """Rows that name an erased id lose their text first, since an old record may be read again."""
        lines, self._waiting = self._waiting, []
        if lines and len(erased_hashes):
            lines = _blanked(lines, lambda texts: _have_field_among(texts, erased_hashes))
        if self.size + sum(map(len, lines)) > MOST_BYTES:
            replace_file(self._path, b"".join(_newest(chain(self._lines(), lines), MOST_BYTES // 2)))
        elif lines:
            append_to_file(self._path, b"".join(lines))

    def rows(self) -> list[Row]:
        lines = _newest(self._lines(), MOST_BYTES)
        return [_parsed(line) for line in lines if not line.startswith(_NOTE)]

    def erase(self, ids: Collection[str]) -> None:
        """A rejected record could not be understood, so any that has one of the ids as a whole word loses its text."""

        def mentioning(texts: list[str]) -> list[bool]:
            return mentions(texts, ids)

        self._waiting = _blanked(self._waiting, mentioning)
        if self.size:
            replace_file(self._path, b"".join(_blanked(_newest(self._lines(), MOST_BYTES), mentioning)))

    def _lines(self) -> Iterator[bytes]:
        if self.size:
            with self._path.open("rb") as file:
                yield from (line for line in file if line.endswith(b"\n"))


def mentions(texts: list[str], ids: Collection[str]) -> list[bool]:
    """Whether each text has one of the ids as a whole word, as it is or as JSON or CSV would quote it."""
    quoted = (json.dumps(each, ensure_ascii=escaped)[1:-1] for each in ids for escaped in (True, False))
    spellings = list({*ids, *quoted, *(each.replace('"', '""') for each in ids)})
    found = pl.Series(texts, dtype=pl.String).str.extract_many(spellings, overlapping=True).to_list()
    return [
        any(_is_binary(text) or _has_word(text, each) for each in set(candidates))
        for text, candidates in yielding(zip(texts, found, strict=True))
    ]


def _is_binary(text: str) -> bool:
    """Such a record, Avro for one, does not set its fields apart."""
    return "\0" in text or "\\x" in text


def _has_word(text: str, word: str) -> bool:
    start = text.find(word)
    while start >= 0 and not (_WORD_START.match(text, start) and _WORD_END.match(text, start + len(word))):
        start = text.find(word, start + 1)
    return start >= 0


def _have_field_among(texts: list[str], hashes: Array) -> list[bool]:
    """Only the hashes of the ids are known, so every piece that a field of JSON or CSV could be is tried."""
    fields = [{field for pattern in _FIELDS for field in pattern.findall(text)} for text in yielding(texts)]
    for own in yielding(fields):
        own.update([_unescaped(field) for field in own if "\\" in field])
    distinct = list(set().union(*fields))
    erased = {distinct[row] for row in np.flatnonzero(np.isin(hashes_of(Texts.of(distinct)), hashes))}
    return [_is_binary(text) or not erased.isdisjoint(own) for text, own in zip(texts, fields, strict=True)]


def _unescaped(field: str) -> str:
    try:
        return str(orjson.loads(f'"{field}"'))
    except orjson.JSONDecodeError:
        return field


def _blanked(lines: list[bytes], are_private: Callable[[list[str]], list[bool]]) -> list[bytes]:
    rows = [_parsed(line) for line in yielding(lines)]
    for name in _QUOTING:
        for row, is_private in zip(rows, are_private([row.get(name) or "" for row in rows]), strict=True):
            if is_private and "record" in row:
                row[name] = ""
    return [json_lines([row]) for row in yielding(rows)]


def _newest(lines: Iterable[bytes], most_bytes: int) -> list[bytes]:
    """As many as fit, after one note that counts all the others."""
    kept, size, left_out = deque[bytes](), 0, 0
    for line in lines:
        if line.startswith(_NOTE):
            left_out += _parsed(line)["left_out"]
            continue
        kept.append(line)
        size += len(line)
        while size > most_bytes:
            size, left_out = size - len(kept.popleft()), left_out + 1
    return [*_note(left_out), *kept]


def _note(left_out: int) -> list[bytes]:
    note = {"left_out": left_out, "reason": "this many more records were rejected, and are left out to save room"}
    return [json_lines([note])] if left_out else []


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        return dict(orjson.loads(line))
    except (ValueError, TypeError):
        raise FirstlightError(f"the state folder's {NAME} is no longer JSON Lines; move it away") from None
