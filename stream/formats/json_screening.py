"""Rejects in bulk the lines that cannot be JSON objects. One at a time, each would cost an exception."""

import numpy as np
import polars as pl

from .batch import Column, Faults, Role, series
from .lines import Block
from .objects import NOT_AN_OBJECT, NOT_JSON, OTHER_VALUE, FieldReader

_FEW = 1000
_STRING = r'"(?:[^"\\]|\\.)*"'
_SCALAR = rf"(?:{_STRING}|-?[0-9][0-9.eE+-]*|true|false|null|NaN)"
_MEMBER = rf"\s*{_STRING}\s*:\s*{_SCALAR}\s*"
# A regular expression cannot pair brackets, so from the first nested value on it checks only the tokens.
_NESTED = rf"\s*{_STRING}\s*:\s*[\[{{](?:{_SCALAR}|[\s\[\]{{}},:])*"
_MAY_BE_OBJECT = rf"^\s*\{{(?:\s*|(?:{_MEMBER},)*(?:{_MEMBER}|{_NESTED}))\}}\s*$|^\x00\x00"


def read_screened(fields: FieldReader, block: Block, faults: Faults) -> dict[Role, Column]:
    """Gives what `fields` would for the block's lines."""
    if faults.size < _FEW or (possible := block.matching(_MAY_BE_OBJECT)).all():
        return fields.columns(list(block.each_line()), faults)
    faults.add(~possible & block.matching(OTHER_VALUE), NOT_AN_OBJECT)
    faults.add(~possible, NOT_JSON)
    rows = np.flatnonzero(possible)
    columns = fields.columns(block.lines(rows), own := Faults(len(rows)))
    faults.include(rows, own)
    places = pl.Series(np.cumsum(possible) - 1).set(pl.Series(~possible), None)
    return {role: series(column).gather(places) for role, column in columns.items()}
