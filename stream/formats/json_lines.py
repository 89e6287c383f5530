"""JSON Lines: one object a line."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from . import limits
from .batch import Batch, Faults, Unparsed
from .json_columns import ColumnReader
from .lines import Block
from .mapping import Mapping
from .nesting import SHORTEST_TOO_DEEP, is_too_deep
from .objects import sample_objects
from .settings import ReadSettings
from .type_fields import with_types_in


def read_json_lines(
    blocks: Iterator[Block], mapping: Mapping, sample: Sequence[dict[str, Any]], types: ReadSettings | None
) -> Iterator[Unparsed]:
    """`types` is that of `Wanted`."""
    reader, line = ColumnReader(mapping, sample), 1
    for block in blocks:
        first_line, line = line, line + block.line_count
        if not block.data.isspace():
            yield Unparsed(partial(_batch, block, reader, first_line, types))


def _batch(block: Block, reader: ColumnReader, first_line: int, types: ReadSettings | None) -> Batch:
    if types and (mapping := with_types_in(block, reader.mapping, types)) != reader.mapping:
        reader = ColumnReader(mapping, [*reader.sample, *sample_objects(list(block.each_line()))])
    faults = Faults(len(block.starts) - 1)
    if block.cut:
        faults.add([faults.size - 1], limits.TOO_LONG)
    long = np.flatnonzero(np.diff(block.starts) > SHORTEST_TOO_DEEP)
    faults.add(long[np.fromiter(map(is_too_deep, block.lines(long)), bool)], limits.TOO_DEEP)
    return Batch(reader.columns(block, faults), faults, first_line, block.records, block.blank)
