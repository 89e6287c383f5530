"""JSON Lines, and documents: an array of objects, or objects that follow one another in any layout."""

import codecs
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any

import msgspec
import numpy as np

from ...state.errors import FirstlightError
from . import limits
from .batch import Mapping, Source, Unparsed
from .json_columns import JsonReader
from .lines import BLOCK_BYTES, Block
from .objects import field_names, sample_objects
from .settings import ReadSettings
from .shares import Span


def open_json(
    first: Block, blocks: Iterable[Block], span: Span, settings: ReadSettings, types: ReadSettings | None
) -> Source:
    """`first` is the file's first block, `blocks` are the span's, and `types` is that of `Wanted`."""
    if not (sample := sample_objects(first, settings)):
        ((_, reason),) = JsonReader(None).read(Block.of([first[0]]), {}).faults.listed(np.zeros(1, np.int64))
        raise FirstlightError(f"no line is a whole JSON object; line 1: {reason or 'it is empty'}")

    def batches(mapping: Mapping) -> Iterator[Unparsed]:
        reader = JsonReader(types)
        for block in blocks:
            if not block.data.isspace():
                yield partial(reader.read, block, mapping, span.lines + 1)
            span.lines += block.line_count

    return Source(field_names(sample), batches)


def document_blocks(stream: IO[bytes], is_array: bool) -> Iterator[Block]:
    """As JSON Lines, so a record's line is its position. The whole document is held in memory."""
    data = stream.read(limits.DOCUMENT_BYTES + 1).removeprefix(codecs.BOM_UTF8)
    if len(data) > limits.DOCUMENT_BYTES:
        raise FirstlightError(f"JSON over {limits.DOCUMENT_BYTES >> 20} MiB must have one record a line (see jq -c)")
    if max(data.count(b"{"), data.count(b",") - data.count(b":")) > limits.DOCUMENT_VALUES:
        raise FirstlightError(f"JSON of over {limits.DOCUMENT_VALUES:,} values must have one record a line (see jq -c)")
    data = data.replace(b"\n", b"\t")  # which is white space as well, and as wrong within a string
    try:
        decoder = msgspec.json.Decoder(list[msgspec.Raw] if is_array else msgspec.Raw)
        records: Any = decoder.decode(data) if is_array else decoder.decode_lines(data)
    except RecursionError:
        raise FirstlightError(limits.TOO_DEEP) from None
    except msgspec.DecodeError as error:
        raise FirstlightError(f"neither one record a line nor a valid document: {error}") from None
    ends = np.cumsum(np.fromiter(map(len, records), np.int64) + 1) // BLOCK_BYTES
    for rows in np.split(np.arange(len(records)), np.flatnonzero(np.diff(ends)) + 1) if records else ():
        yield Block.of(records[rows[0] : rows[-1] + 1])
