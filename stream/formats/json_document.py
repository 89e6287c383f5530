"""JSON that is not one record a line: an array of objects, or pretty-printed objects one after another."""

from collections.abc import Iterator
from itertools import starmap
from typing import IO

import msgspec
import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from . import limits
from .batch import Batch, Faults
from .json_screening import read_screened
from .lines import Block
from .mapping import Mapping, Wanted
from .objects import FieldReader, find_fields, sample_objects, within_limits
from .settings import ReadSettings
from .sizes import spans
from .tables import BATCH_ROWS
from .type_fields import TypeFields


def read_json_document(
    stream: IO[bytes], is_array: bool, wanted: Wanted, settings: ReadSettings
) -> tuple[Mapping, Iterator[Batch]]:
    """The whole document is held in memory. A record's place is its position, not its line."""
    data = stream.read(limits.DOCUMENT_BYTES + 1)
    if len(data) > limits.DOCUMENT_BYTES:
        raise FirstlightError(f"JSON over {limits.DOCUMENT_BYTES >> 20} MiB must have one record a line (see jq -c)")
    if max(data.count(b"{"), data.count(b",") - data.count(b":")) > limits.DOCUMENT_VALUES:
        raise FirstlightError(f"JSON of over {limits.DOCUMENT_VALUES:,} values must have one record a line (see jq -c)")
    try:
        if is_array:
            records = msgspec.json.decode(data, type=list[msgspec.Raw])
        else:
            records = msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
    except RecursionError:
        raise FirstlightError(limits.TOO_DEEP) from None
    except msgspec.DecodeError as error:
        raise FirstlightError(f"neither one record a line nor a valid document: {error}") from None
    if not records:
        return {}, iter(())
    mapping = find_fields(sample_objects(records, settings), wanted)
    types = TypeFields(settings)

    def batch(start: int, end: int) -> Batch:
        values = list(map(bytes, records[start:end]))
        faults = Faults(len(values))

        def shown(rows: Array) -> pl.Series:
            return pl.Series([values[row][: 4 * limits.SHOWN_CHARACTERS].decode(errors="replace") for row in rows])

        usable = within_limits(values, faults)
        fields = FieldReader(types.added_to(mapping, usable) if wanted.types else mapping)
        return Batch(read_screened(fields, Block.of(usable), faults), faults, start + 1, shown)

    sizes = np.maximum(np.fromiter(map(len, records), np.int32), limits.BATCH_BYTES // BATCH_ROWS)
    return mapping, starmap(batch, spans(sizes))
