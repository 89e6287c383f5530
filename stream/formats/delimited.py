"""CSV and its relatives."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from . import limits
from .batch import LOOSE_TYPES, Batch, Column, Faults, Role, Unparsed
from .header import Layout, find_layout
from .lines import Block, count_lines
from .mapping import Mapping, Wanted
from .numbers import SPREADSHEET_ROUNDED
from .quoting import Mended, mend_quotes

_UNIT_SEPARATOR = "\x1f"  # stands in for `::`, as Polars splits on one byte


def read_delimited(
    first: Block, rest: Iterator[Block], wanted: Wanted, given_names: list[str]
) -> tuple[Mapping, Iterator[Unparsed]]:
    layout = find_layout(first.data, wanted, given_names)
    body = Block(first.data.split(b"\n", layout.header_lines)[-1], first.cut)
    return layout.mapping, _batches(chain([body], rest), layout)


def _batches(blocks: Iterator[Block], layout: Layout) -> Iterator[Unparsed]:
    line, unfinished, broken = layout.header_lines + 1, b"", 0
    for block in chain(blocks, [None]):
        last = block is None or block.cut
        block = block or Block(b"")
        if unfinished:
            block = Block(unfinished + block.data, block.cut)
        if layout.separator != "::" and b'"' in block.data:
            mended = mend_quotes(block, layout.separator, len(layout.names), last)
        else:
            mended = Mended(block.data, [], [], b"")
        unfinished = mended.unfinished
        if mended.data and not block.data.isspace():
            yield Unparsed(partial(_batch, block, mended, layout, line), has_own_threads=True)
        line += block.line_count - count_lines(unfinished)
        if (broken := broken + len(mended.broken)) > max(limits.BROKEN_QUOTES, line // 10):
            raise FirstlightError(f"over {limits.BROKEN_QUOTES:,} of its first {line - 1:,} lines have unclosed quotes")


def _batch(block: Block, mended: Mended, layout: Layout, first_line: int) -> Batch:
    places = {role: layout.names.index(name) for role, name in layout.mapping.items()}
    beyond = len(layout.names)
    undecodable = not _is_utf8(mended.data)
    table = _parse(mended.data, layout, sorted({*places.values(), beyond}), undecodable)
    faults = Faults(table.height)
    if block.cut:
        faults.add([table.height - 1], limits.TOO_LONG)
    faults.add(mended.broken, "a quote is not closed")
    if (extra := table[str(beyond)]).null_count() < table.height:
        surplus = (extra.str.strip_chars().fill_null("") != "").to_numpy()
        faults.add(surplus, f"more than {beyond} fields: is there a separator in a value without quotes?")

    columns: dict[Role, Column] = {}
    padded = b" " in mended.data or b"\r" in mended.data
    has_exponents = b"+" in mended.data
    for role, place in places.items():
        column = table[str(place)]
        if padded and role in ("user", "item", "type", *LOOSE_TYPES):
            column = column.str.strip_chars(" \r")
        if role in ("user", "item", "type"):
            if undecodable:
                damaged = column.str.contains("\ufffd", literal=True).fill_null(False).to_numpy()
                faults.add(damaged, f"the {role} is not UTF-8 text; give the file's --encoding, such as cp1252")
            if has_exponents:
                rounded = column.str.contains(SPREADSHEET_ROUNDED).fill_null(False).to_numpy()
                faults.add(rounded, f"the {role} has lost digits, as when a spreadsheet saves a long number")
        columns[role] = column

    def blank(rows: Array) -> Array:
        empty: Array = block.blank(rows, f'{layout.separator}"') | np.isin(rows, mended.continued)
        return empty

    return Batch(columns, faults, first_line, block.records, blank)


def _parse(data: bytes, layout: Layout, places: list[int], undecodable: bool) -> pl.DataFrame:
    """One row a line, with one column more than the layout has, to show lines that have too many."""
    separator, quoted = layout.separator, b'"' in data
    if separator == "::":
        data, separator, quoted = data.replace(b"::", _UNIT_SEPARATOR.encode()), _UNIT_SEPARATOR, False
    # Polars would take a block that happens to start like zlib data for compressed, and drop a byte-order mark.
    padding = int(data[0] in b"x(\x1f\xef")
    lines = pl.scan_csv(
        b"\n" + data if padding else data,
        has_header=False,
        separator=separator,
        quote_char='"' if quoted else None,
        schema={str(place): pl.String for place in range(len(layout.names) + 1)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        encoding="utf8-lossy" if undecodable else "utf8",
    )
    return lines.select(map(str, places)).collect().slice(padding)


def _is_utf8(data: bytes) -> bool:
    if not data.isascii():
        try:
            pl.Series([data]).cast(pl.String)
        except pl.exceptions.ComputeError:
            return False
    return True
