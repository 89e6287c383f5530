"""Keeps a stray or unclosed quote from spoiling the records after it.

Polars pairs quotes across a whole block. So lines that are not strict CSV on their own are first read the way a
spreadsheet would read them and written back strictly, or else rejected. Every line still gives one row.
"""

import csv
import re
from typing import NamedTuple

import numpy as np

from . import limits
from .lines import Block


class Mended(NamedTuple):
    data: bytes
    broken: list[int]  # rows whose quotes make no sense, now blank
    continued: list[int]  # rows that belong to the record above, now blank
    unfinished: bytes  # a record that goes on in the next block


def mend_quotes(block: Block, separator: str, width: int, last: bool) -> Mended:
    data, starts = block.data, block.starts
    record = _lenient_record(separator)
    pieces: list[bytes | memoryview] = []
    broken: list[int] = []
    continued: list[int] = []
    done = 0
    for row in _irregular_rows(block, separator):
        start = int(starts[row])
        if start < done:
            continue
        pieces.append(memoryview(data)[done:start])
        found = record.match(data, start)
        is_open = found is not None and found["open"] is not None
        if is_open and not last and len(data) - start <= limits.RECORD_BYTES:
            return Mended(b"".join(pieces), broken, continued, data[start:])
        text = found[0] if found and not is_open else b""
        cells, lines = _cells(text, separator), text.count(b"\n")
        if not cells or (lines > 1 and len(cells) != width):
            broken.append(row)
            pieces.append(b"\n")
            done = int(starts[row + 1])
        else:
            strict = separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)
            pieces.append(strict.encode("latin-1") + b"\n" * lines)
            continued.extend(range(row + 1, row + lines))
            done = start + len(text)
    return Mended(b"".join([*pieces, data[done:]]) if pieces else data, broken, continued, b"")


def _irregular_rows(block: Block, separator: str) -> list[int]:
    """At least the rows that are not strict CSV."""
    is_quote = np.frombuffer(block.data, np.uint8) == ord('"')
    if 20 * np.count_nonzero(is_quote) < len(block.starts):  # too few to be worth sorting out
        return sorted(set((block.starts.searchsorted(np.flatnonzero(is_quote), "right") - 1).tolist()))
    cell = f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
    rows: list[int] = np.flatnonzero(~block.matching(f"^{cell}(?:[{separator}]{cell})*\r?\n$")).tolist()
    return rows


def _lenient_record(separator: str) -> re.Pattern[bytes]:
    inside, plain = '(?:[^"]++|"")*+', f"[^{separator}\n]*+"
    quoted = f' *"{inside}(?:" *(?=[{separator}]|\r*\n)|\\Z)'
    cell = f'(?>{quoted}| *"[^"{separator}\n]*+"{plain}|(?! *"){plain})'
    return re.compile(f"{cell}(?:[{separator}]{cell})*+(?:\r*\n|(?P<open>\\Z))".encode())


def _cells(record: bytes, separator: str) -> list[str]:
    try:
        # Latin-1 carries any bytes through unchanged.
        return next(csv.reader([record.decode("latin-1")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
