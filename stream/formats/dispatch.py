"""Tells a file's format from its first bytes, never from its name, and starts the right reader."""

import codecs
import io
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl
import pyarrow as pa

from ...state.errors import FirstlightError
from . import limits
from .batch import Batch, Mapping, Source, Unparsed
from .delimited import open_delimited
from .files import STANDARD_INPUT, folder_columns
from .lines import as_utf8, read_blocks
from .mapping import Wanted
from .opening import open_file
from .settings import ReadSettings
from .shares import Span
from .tables import ARROW_MESSAGE, open_arrow

THREADS = min(4, os.cpu_count() or 1)

_UNSUPPORTED = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    rb"(?s).{257}ustar[\0 ]": "a tar archive; unpack it, and give the folder",
    rb"\x04\x22\x4d\x18": "compressed with LZ4; pipe it in with `lz4 -dc FILE | firstlight ... -`",
    rb"Obj\x01": "an Avro file; convert it to Parquet",
    rb"SQLite format": "a SQLite database; export the events as CSV",
}
_JSON_DOCUMENT = re.compile(rb'\s*(?:(\[\s*[{\]])|\{\s*\n\s*"|\{.*\} *\{")')
_TEXT_ABOVE_ARRAY = re.compile(rb"[^{]*\n[ \t]*\[[ \t\r]*\n\s*\{")
_JSON_KEY = rb'\{\s*"[^"\n]+"\s*:'  # not so within a quoted CSV value, where quotes are escaped
_JSON_LINES = re.compile(rb"\A\s*(?:\{|\[\[)|\n[ \t]*" + _JSON_KEY + rb".*\}\s*\n")


def read_file(
    span: Span, wanted: Wanted, settings: ReadSettings, threads: int = THREADS
) -> Iterator[tuple[Mapping, Batch]]:
    """An empty file gives nothing. Blocks of text are parsed ahead, on so many threads."""
    folders = {} if span.file == STANDARD_INPUT else folder_columns(span.file)
    wanted = replace(wanted, folders=list(folders))
    with open_file(span.file) as (file, stored), ExitStack() as stack:
        is_typed = file.peek().startswith((b"PAR1", b"ARROW1", ARROW_MESSAGE))
        source = _open_columns(span, file, stack) if is_typed else _open_text(span, file, wanted, settings)
        if source is None:
            return
        mapping = wanted.find_in(*source.names)
        constants = {role: name for role, name in mapping.items() if name in folders and name not in source.names[-1]}
        for batch in _parsed_ahead(source.read(mapping), threads):
            for role, name in constants.items():
                batch.columns[role] = pl.repeat(folders[name], batch.faults.size, dtype=pl.String, eager=True)
            span.position = stored.position
            if is_typed:
                span.lines = batch.first_line - 1 + batch.faults.size
                span.position = span.start + span.size * span.lines // source.rows
            yield mapping, batch


def _parsed_ahead(parts: Iterator[Batch | Unparsed], threads: int) -> Iterator[Batch]:
    ahead: deque[Future[Batch]] = deque()
    with ThreadPoolExecutor(max(threads, 1), thread_name_prefix="parse") as pool:
        for part in parts:
            if isinstance(part, Batch):
                yield part
            else:
                ahead.append(pool.submit(part))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        yield from map(Future.result, ahead)


def _open_columns(span: Span, file: io.BufferedReader, stack: ExitStack) -> Source | None:
    name, head = span.file, file.peek()
    if (head.startswith(ARROW_MESSAGE) or not file.seekable()) and not span.take_whole_file():
        return None
    if not file.seekable():  # these formats are read in any order
        copy = stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
        copy.flush()
        name = copy.name
    if head.startswith(b"PAR1"):
        from .parquet import open_parquet  # slow to import

        return open_parquet(stack.enter_context(pa.OSFile(name)), span)
    return open_arrow(name, head, span, stack)


def _open_text(span: Span, file: io.BufferedReader, wanted: Wanted, settings: ReadSettings) -> Source | None:
    for magic, what in _UNSUPPORTED.items():
        if re.match(magic, file.peek()):
            raise FirstlightError(f"this is {what}")
    text = as_utf8(file, settings.encoding)
    if b"\0" in (head := text.peek().removeprefix(codecs.BOM_UTF8))[:8]:
        raise FirstlightError("this is not UTF-8 text; if it is text, give its --encoding, such as utf-16-le")
    document = _JSON_DOCUMENT.match(head)
    if not document and _TEXT_ABOVE_ARRAY.match(head) and re.search(_JSON_KEY, head):
        # As JSON Lines, only its last record would be whole.
        raise FirstlightError("there is text above the JSON array, such as a comment; remove it")
    if (document or not text.seekable()) and not span.take_whole_file():
        return None
    if is_json := document or _JSON_LINES.search(head + b"\n"):
        from .json_files import document_blocks, open_json  # slow to import
    blocks = document_blocks(text, bool(document[1])) if document else read_blocks(text, 0, span.end)
    first = next(blocks, None)
    if first is None or first.data.isspace():
        if not all(block.data.isspace() for block in blocks):
            raise FirstlightError("it starts with too many blank lines")
        return None
    if first.cut and len(first) == 1:
        raise FirstlightError(f"line 1: {limits.TOO_LONG}; a log has one record a line")
    # For a later span, the first block has only shown how the file is laid out.
    blocks = read_blocks(text, span.start, span.end) if span.start else chain([first], blocks)
    if is_json:
        return open_json(first, blocks, span, settings, wanted.types)
    return open_delimited(first, blocks, span, partial(read_blocks, text), wanted, settings.column_names)
