"""Tells a file's format from its first bytes, never from its name, and starts the right reader."""

import io
import mmap
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from ...state.errors import FirstlightError
from . import limits
from .batch import Batch, Unparsed
from .delimited import read_delimited
from .files import STANDARD_INPUT, OpenFile, open_file, size_of
from .json_document import read_json_document
from .json_lines import read_json_lines
from .lines import as_utf8, read_blocks
from .mapping import Mapping, Wanted
from .nesting import is_too_deep
from .objects import find_fields, sample_objects
from .settings import ReadSettings
from .sizes import check_arrow_messages
from .tables import read_arrow, read_parquet

_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\xfd7zXZ": "compressed with xz; pipe it in with `xz -dc FILE | firstlight ... -`",
    b"Obj\x01": "an Avro file; convert it to Parquet",
    b"SQLite format": "a SQLite database; export the events as CSV",
}
_ARROW_MESSAGE = b"\xff\xff\xff\xff"
_JSON_DOCUMENT = re.compile(rb'\s*(?:(\[\s*[{\]])|\{\s*\n\s*")')
_JSON_LINE = re.compile(rb'(?:\A|\n)[ \t]*\{\s*"')


class Part(NamedTuple):
    mapping: Mapping
    batch: Batch | Unparsed
    read_bytes: int
    """Of the file so far."""

    def parsed(self) -> "Part":
        return self._replace(batch=self.parse())

    def parse(self) -> Batch:
        return self.batch.parse() if isinstance(self.batch, Unparsed) else self.batch


def read_file(name: str, wanted: Wanted, settings: ReadSettings) -> Iterator[Part]:
    """An empty file gives nothing."""
    batches: Iterator[Batch | Unparsed]
    with open_file(name) as file, ExitStack() as stack:
        rows = 0  # known only for formats that are not read from start to end
        if file.head.startswith(b"PAR1"):
            mapping, rows, batches = read_parquet(_seekable(file, stack), wanted)
        elif file.head.startswith(b"ARROW1"):
            content = _mapped(file, stack)
            check_arrow_messages(content[file.head.find(_ARROW_MESSAGE) :])
            reader = pa.ipc.open_file(_seekable(file, stack) if file.path else content)
            mapping, batches = read_arrow(reader, wanted)
            rows = reader.count_rows()
        elif file.head.startswith(_ARROW_MESSAGE):
            check_arrow_messages(content := _mapped(file, stack))
            mapping, batches = read_arrow(pa.ipc.open_stream(file.stream if file.path else content), wanted)
        else:
            mapping, batches = _read_text(file, wanted, settings)
        for batch in batches:
            if rows and isinstance(batch, Batch):
                yield Part(mapping, batch, (size_of(name) or 0) * (batch.first_line - 1 + batch.faults.size) // rows)
            else:
                yield Part(mapping, batch, file.read_bytes)


def shown_name(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else name.encode(errors="replace").decode()


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Turns what goes wrong in reading a source into one line that names it."""
    try:
        yield
    except FirstlightError as error:
        raise type(error)(f"{source}: {error}") from None
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
        detail = str(error).strip().partition("\n")[0]
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({detail})"
        raise FirstlightError(f"cannot read {source}: {cause}") from None


def _read_text(file: OpenFile, wanted: Wanted, settings: ReadSettings) -> tuple[Mapping, Iterator[Batch | Unparsed]]:
    for magic, what in _UNSUPPORTED.items():
        if file.head.startswith(magic):
            raise FirstlightError(f"this is {what}")
    text = as_utf8(file, settings.encoding)
    stream = io.BufferedReader(text)
    if document := _JSON_DOCUMENT.match(text.head):
        return read_json_document(stream, document[1] is not None, wanted, settings)
    blocks = read_blocks(stream)
    first = next(blocks, None)
    if first is None or first.data.isspace():
        if not all(block.data.isspace() for block in blocks):
            raise FirstlightError("it starts with too many blank lines")
        return {}, iter(())
    if first.cut and len(first.starts) == 2:
        raise FirstlightError(f"line 1: {limits.TOO_LONG}; a log has one record a line")
    if _JSON_LINE.search(text.head) and (sample := sample_objects(list(first.each_line()), settings)):
        mapping = find_fields(sample, wanted)
        return mapping, read_json_lines(chain([first], blocks), mapping, sample, wanted.types)
    if text.head.lstrip().startswith((b"{", b"[[", b"[{")):
        problem = limits.TOO_DEEP if is_too_deep(first.data.partition(b"\n")[0]) else "no line is a whole JSON object"
        raise FirstlightError(problem)
    if b"\0" in text.head[:8]:
        raise FirstlightError("this is not UTF-8 text; if it is text, give its --encoding, such as utf-16-le")
    return read_delimited(first, blocks, wanted, settings.column_names)


def _seekable(file: OpenFile, stack: ExitStack) -> Any:
    if file.path:
        return stack.enter_context(pa.OSFile(file.path))
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file.stream, copy)
    return copy


def _mapped(file: OpenFile, stack: ExitStack) -> pa.Buffer:
    source = _seekable(file, stack)
    if not file.path:
        source.flush()
    return pa.py_buffer(mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ))
