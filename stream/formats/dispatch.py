"""Tells a file's format from its first bytes, never from its name, and starts the right reader."""

import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ...state.errors import FirstlightError
from . import limits
from .batch import Batch, Mapping, Role, Source, Unparsed
from .delimited import open_delimited
from .files import STANDARD_INPUT, folder_columns, size_of
from .json_columns import JsonReader
from .json_files import document_blocks, open_json
from .lines import Block, as_utf8, read_blocks, read_span, recoding_of
from .mapping import Wanted
from .objects import sample_objects
from .opening import Tap, open_file
from .settings import ReadSettings
from .shares import Span
from .tables import ARROW_MESSAGE, open_arrow

_UNSUPPORTED = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    rb"(?s).{257}ustar[\0 ]": "a tar archive; unpack it, and give the folder",
    rb"\x04\x22\x4d\x18": "compressed with LZ4; pipe it in with `lz4 -dc FILE | firstlight ... -`",
    rb"Obj\x01": "an Avro file; convert it to Parquet",
    rb"SQLite format": "a SQLite database; export the events as CSV",
}
_JSON_DOCUMENT = re.compile(rb'\s*(?:(\[\s*[{\]])|\{\s*\n\s*"|\{.*\} *\{")')
_JSON_LINE = re.compile(rb'(?:\A|\n)[ \t]*\{\s*"|\A\s*(?:\{|\[\[)')


class Part(NamedTuple):
    mapping: Mapping
    batch: Batch | Unparsed
    read_bytes: int
    """Of the file so far."""

    def parsed(self) -> "Part":
        return self._replace(batch=self.parse())

    def parse(self) -> Batch:
        return self.batch.parse() if isinstance(self.batch, Unparsed) else self.batch


def read_file(span: Span, wanted: Wanted, settings: ReadSettings) -> Iterator[Part]:
    """An empty file gives nothing."""
    name = span.file
    folders = {} if name == STANDARD_INPUT else folder_columns(name)
    wanted = replace(wanted, folders=list(folders))
    with open_file(name) as file, ExitStack() as stack:
        if (file.packed or file.head.startswith(ARROW_MESSAGE)) and not span.take_whole_file():
            return
        if file.head.startswith((b"PAR1", b"ARROW1", ARROW_MESSAGE)):
            source = _open_columns(span, file, stack)
        elif (text := _open_text(span, file, wanted, settings, stack)) is None:
            return
        else:
            source = text
        mapping = wanted.find_in(*source.names)
        folders = {column: value for column, value in folders.items() if column not in source.names[-1]}
        constants = {role: folders[column] for role, column in mapping.items() if column in folders}
        for batch in source.read(mapping):
            read_bytes = (file.packed or file).position
            if isinstance(batch, Batch):  # not read from start to end
                span.lines = batch.first_line - 1 + batch.faults.size
                read_bytes = span.size * span.lines // source.rows
                batch = _with_constants(batch, constants)
            elif constants:
                batch = replace(batch, parse=partial(_with_constants, batch, constants))
            yield Part(mapping, batch, min(span.start + read_bytes, span.end, span.size or span.end))


def _with_constants(batch: Batch | Unparsed, values: dict[Role, str | None]) -> Batch:
    batch = batch.parse() if isinstance(batch, Unparsed) else batch
    for role, value in values.items():
        batch.columns[role] = pl.repeat(value, batch.faults.size, dtype=pl.String, eager=True)
    return batch


def _open_columns(span: Span, file: Tap, stack: ExitStack) -> Source:
    name = span.file
    if file.packed or size_of(name) is None:  # these formats are read in any order
        copy = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
        copy.flush()
        name = copy.name
    if file.head.startswith(b"PAR1"):
        from .parquet import open_parquet  # slow to import

        return open_parquet(stack.enter_context(pa.OSFile(name)), span)
    return open_arrow(name, file.head, span, stack)


def _open_text(span: Span, file: Tap, wanted: Wanted, settings: ReadSettings, stack: ExitStack) -> Source | None:
    for magic, what in _UNSUPPORTED.items():
        if re.match(magic, file.head):
            raise FirstlightError(f"this is {what}")
    text = as_utf8(file, settings.encoding)
    stream, document = io.BufferedReader(text), _JSON_DOCUMENT.match(text.head)
    if (document or recoding_of(file.head, settings.encoding)) and not span.take_whole_file():
        return None
    blocks = document_blocks(stream, document[1] is not None) if document else read_blocks(stream, 0, span.end)
    first = next(blocks, None)
    if first is None or first.data.isspace():
        if not all(block.data.isspace() for block in blocks):
            raise FirstlightError("it starts with too many blank lines")
        return None
    if first.cut and len(first) == 1:
        raise FirstlightError(f"line 1: {limits.TOO_LONG}; a log has one record a line")
    if span.start:  # the first block has only shown how the file is laid out
        before, blocks = read_span(stack.enter_context(Path(span.file).open("rb")), span)  # noqa: SIM115
    else:
        before, blocks = b"", chain([first], blocks)
    if (document or _JSON_LINE.search(text.head)) and (sample := sample_objects(first, settings)):
        return open_json(blocks, span, sample, wanted.types)
    if document or text.head.lstrip().startswith((b"{", b"[[")):
        ((_, reason),) = JsonReader(None).read(Block.of([first[0]]), {}).faults.listed(np.zeros(1, np.int64))
        raise FirstlightError(f"no line is a whole JSON object; line 1: {reason or 'it is empty'}")
    if b"\0" in text.head[:8]:
        raise FirstlightError("this is not UTF-8 text; if it is text, give its --encoding, such as utf-16-le")
    return open_delimited(first, blocks, span, before, wanted, settings.column_names)
