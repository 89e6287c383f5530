"""Quotes in delimited text, where a stray one must not spoil the records after it.

Every CSV library pairs quotes across lines, so it is given only the records that are strict CSV.
"""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from ...state.native.arrays import Array
from . import limits
from .lines import Block

_DOUBLED, _ESCAPED = '"(?:[^"]|"")*"', r'"(?:[^"\\]|\\.)*"'  # a quote within is `""`, or as Spark writes it, `\"`


class Records(NamedTuple):
    block: Block
    quoted: bool = False
    """Unless a value starts with a quote, all quotes are text."""
    lines: Array | None = None
    """The line of each record within the block, unless each line is one."""
    irregular: Array = np.empty(0, np.int64)
    """The records that are not strict CSV."""


class Quoting(NamedTuple):
    separator: str
    width: int
    time_place: int | None

    def may_go_on(self, text: bytes) -> bool:
        """Whether a value might be open at its end. Only a line that is no strict CSV by itself can open one."""
        block = Block((b"\n" + text)[-limits.SPANNING_BYTES - 1 :].partition(b"\n")[2])
        return b'"' in block.data and len(self._irregular(block)) > 0

    def records(self, unfinished: bytes, block: Block | None) -> tuple[Records, bytes]:
        """Joins the lines of values that span them. Also gives the lines at the end that may go on in the next block.

        There is no block at the file's end. A quote that would take in two lines which are each a whole row is stray.
        """
        block, last = (Block(b""), True) if block is None else (block, block.cut)
        block = Block(unfinished + block.data, block.cut) if unfinished else block
        if self.separator == "::" or not (b'"' in block.data and block.holds(f'(?m)(^|[{self.separator}]) *"')):
            return Records(block), b""
        if not len(irregular := self._irregular(block)):
            return Records(block, True), b""
        whole_row, record = self._whole_row(), self._spanning_record()
        rows_before = cache(lambda: np.append(0, np.cumsum(block.matching(whole_row))))
        is_start, done, end = np.ones(len(block) + 1, np.bool_), 0, len(block)
        following = np.minimum(irregular + 1, end - 1)
        is_stray = block.matching(whole_row, irregular) & block.matching(whole_row, following) & (following > irregular)
        openings = irregular[~is_stray]
        for row, start in zip(openings.tolist(), block.starts[openings].tolist(), strict=True):
            if row < done:
                continue
            if found := record.match(block.data, start, start + limits.SPANNING_BYTES):
                after = row + found[0].count(b"\n")
                if rows_before()[after] - rows_before()[row] < 2:
                    is_start[row + 1 : after], done = False, after
            elif not last and len(block.data) - start < limits.SPANNING_BYTES:
                end = row
                break
        lines, size = np.flatnonzero(is_start[: end + 1]), block.starts[end]
        joined = Block(block.data[:size], block.cut, block.starts[lines])
        return Records(joined, True, lines[:-1], np.flatnonzero(np.isin(lines[:-1], irregular))), block.data[size:]

    def cells(self, records: pl.Series, places: list[int]) -> tuple[pl.DataFrame, Array]:
        """Of irregular records, with nulls where one has too many; and which have a cell that only opens a quote.

        Any other quote that encloses no cell is text.
        """
        cell = f"(?: *{_DOUBLED} *| *{_ESCAPED} *|[^{self.separator}\n]*)"
        cells = (f"(?<c{place}>{cell})" if place in places else cell for place in range(self.width))
        pattern = f"(?:[{self.separator}]|$)".join(cells) + f"[{self.separator} \r]*"
        text = pl.all().str.strip_chars(" \r")
        inside = text.str.strip_prefix('"').str.strip_suffix('"')
        doubled = pl.when(text.str.contains(f"^{_DOUBLED}$")).then(inside.str.replace_all('""', '"', literal=True))
        escaped = doubled.when(text.str.contains(f"(?s)^{_ESCAPED}$")).then(inside.str.replace_all(r'\\(["\\])', "$1"))
        found = records.str.extract_groups(f"(?s)^{pattern}$").struct.unnest()
        unclosed = found.select(pl.any_horizontal(text.str.contains('^"[^"]*$')).fill_null(False)).to_series()
        return found.select(escaped.otherwise(pl.all()).name.keep()), unclosed.to_numpy()

    def _irregular(self, block: Block) -> Array:
        cell, is_quote = f'(?:{_DOUBLED}|[^"{self.separator}]*)', np.frombuffer(block.data, np.uint8) == ord('"')
        strict = f"^{cell}(?:[{self.separator}]{cell})*\r?\n$"
        if 20 * np.count_nonzero(is_quote) >= len(block):
            return np.flatnonzero(~block.matching(strict))
        quoted = block.rows_of(is_quote)
        return quoted[~block.matching(strict, quoted)]

    def _whole_row(self) -> str:
        """A row has a digit in its time. Where there is no time to go by, prose is known by its spaces."""
        plain = f"[^{self.separator}]*"
        start = plain if self.time_place is not None else f"(?:[^ {self.separator}]{plain})?"
        cells = [f"(?: *{_DOUBLED} *| *{_ESCAPED} *|{start})"] * self.width
        if self.time_place is not None:
            cells[self.time_place] = f'(?: *"[^"]*[0-9][^"]*"\\s*|{plain}[0-9]{plain})'
        return f"^{f'[{self.separator}]'.join(cells)}[{self.separator}\\s]*$"

    def _spanning_record(self) -> re.Pattern[bytes]:
        """Possessive, since Python's regular expressions backtrack."""
        quoted = r' *"(?:(?:[^"]++|"")*+|(?:[^"\\]++|\\.)*+)" *' + f"(?=[{self.separator}\r\n])"
        cell = f'(?>{quoted}|(?! *")[^{self.separator}\n]*+)'
        return re.compile(f"(?s){cell}(?:[{self.separator}]{cell}){{{self.width - 1}}}[{self.separator}\r]*\n".encode())
