"""JSON Lines: one object a line."""

from collections.abc import Iterator
from itertools import chain

from ...state.errors import FirstlightError
from . import limits
from .batch import Batch, Faults
from .lines import Block
from .mapping import Mapping, Wanted
from .objects import FieldReader, find_fields, sample_objects


def read_json_lines(first: Block, rest: Iterator[Block], wanted: Wanted) -> tuple[Mapping, Iterator[Batch]]:
    sample = sample_objects(first.data.split(b"\n", 10 * limits.SAMPLE_RECORDS)[:-1])
    if not sample:
        raise FirstlightError("no line is a whole JSON object")
    mapping = find_fields(sample, wanted)
    return mapping, _batches(chain([first], rest), FieldReader(mapping))


def _batches(blocks: Iterator[Block], fields: FieldReader) -> Iterator[Batch]:
    line = 1
    for block in blocks:
        lines = block.data.split(b"\n")[:-1]
        faults = Faults(len(lines))
        if block.cut:
            faults.add([len(lines) - 1], limits.TOO_LONG)
        yield Batch(fields.columns(lines, faults), faults, line, block.records)
        line += len(lines)
