"""CSV and its relatives."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import polars as pl

from . import limits
from .batch import LOOSE_TYPES, Batch, Column, Faults, Mapping, Role, Source, Unparsed
from .header import find_layout
from .lines import BLOCK_BYTES, Block
from .mapping import Wanted
from .numbers import SPREADSHEET_ROUNDED
from .quoting import Quoting, Records
from .shares import TO_THE_END, Span

_UNIT_SEPARATOR = "\x1f"  # stands in for `::`, as Polars splits on one byte


def open_delimited(
    first: Block,
    blocks: Iterator[Block],
    span: Span,
    blocks_between: Callable[[int, int], Iterator[Block]],
    wanted: Wanted,
    given_names: list[str],
) -> Source:
    """`first` is the file's first block, and `blocks` are the span's."""
    separator, names, header_lines = find_layout(first.data, wanted, given_names)
    span.lines = 0 if span.start else header_lines

    def below_header(blocks: Iterator[Block]) -> Iterator[Block]:
        yield Block(next(blocks).data.split(b"\n", header_lines)[-1], first.cut)
        yield from blocks

    def batches(mapping: Mapping) -> Iterator[Unparsed]:
        places = {role: names.index(name) for role, name in mapping.items() if name in names}
        quoting, unfinished = Quoting(separator, len(names), places.get("time")), b""
        # A value may reach into a later span. Only the file from its start can show which quotes then open one.
        before = blocks_between(span.start - limits.SPANNING_BYTES - BLOCK_BYTES, span.start)
        if span.start and quoting.may_go_on(b"".join(block.data for block in before)):
            for block in below_header(blocks_between(0, span.start)):
                unfinished = quoting.records(unfinished, block)[1]
        for each in chain(blocks if span.start else below_header(blocks), [None] * (span.end == TO_THE_END)):
            records, unfinished = quoting.records(unfinished, each)
            if records.block.data and not records.block.data.isspace():
                yield partial(_batch, records, quoting, places, span.lines + 1)
            span.lines += records.block.line_count

    return Source([names], batches)


def _batch(records: Records, quoting: Quoting, places: dict[Role, int], first_line: int) -> Batch:
    block, quoted, lines, irregular = records
    undecodable, used = not block.is_utf8, sorted(set(places.values()))
    table = _parse(block.replacing(irregular, b"\n"), quoting, quoted, used, undecodable)
    faults, cells = Faults(table.height), table.to_dict()
    if block.cut:
        faults.add([table.height - 1], limits.TOO_LONG)
    surplus = f"more than {quoting.width} fields: is there a separator in a value without quotes?"
    if (extra := cells[f"c{quoting.width}"]).count():
        faults.add((extra.str.strip_chars().fill_null("") != "").to_numpy(), surplus)
    if len(irregular):
        found, unclosed = quoting.cells(block.records(irregular).str.strip_chars_end("\r\n"), used)
        faults.add(irregular[found.to_series().is_null().to_numpy()], surplus)
        faults.add(irregular[unclosed], limits.UNCLOSED)
        for column in found:
            cells[column.name].scatter(irregular, column)

    columns: dict[Role, Column] = {}
    padded = b" " in block.data or b"\r" in block.data
    doubts = {
        "\ufffd": undecodable and "is not UTF-8 text; give the file's --encoding, such as cp1252",
        SPREADSHEET_ROUNDED: b"+" in block.data and "has lost digits, as when a spreadsheet saves a long number",
    }
    for role, place in places.items():
        column = cells[f"c{place}"]
        columns[role] = column = column.str.strip_chars(" \r") if padded and role not in ("time", "rating") else column
        for pattern, doubt in doubts.items():
            if doubt and role not in ("time", "rating", "category", *LOOSE_TYPES):
                faults.add(column.str.contains(pattern).fill_null(False).to_numpy(), f"the {role} {doubt}")
    return Batch(columns, faults, first_line, block.records, is_text=True, lines=lines)


def _parse(data: bytes, quoting: Quoting, quoted: bool, places: list[int], undecodable: bool) -> pl.DataFrame:
    """One row a record, with one column more than the header has, to show records that have too many."""
    separator = quoting.separator
    if separator == "::":
        data, separator = data.replace(b"::", _UNIT_SEPARATOR.encode()), _UNIT_SEPARATOR
    # Polars would take a block that happens to start like zlib data for compressed, and drop a byte-order mark.
    padding = int(data[0] in b"x(\x1f\xef")
    lines = pl.scan_csv(
        b"\n" + data if padding else data,
        has_header=False,
        separator=separator,
        quote_char='"' if quoted else None,
        schema={f"c{place}": pl.String for place in range(quoting.width + 1)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        encoding="utf8-lossy" if undecodable else "utf8",
    )
    return lines.select(f"c{place}" for place in (*places, quoting.width)).collect().slice(padding)
