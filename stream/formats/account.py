"""What is known of a log only once it has been read. The accounts of its shares add up, in order."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ...state.errors import FirstlightError
from .chunks import Chunk
from .rejects import describe_reject
from .settings import ReadSettings


@dataclass
class Account:
    name: str
    mappings: dict[str, None] = field(default_factory=dict)
    """Of the chunks that had events."""
    has_filtered: bool = False
    typical_reject: dict[str, Any] | None = None
    lines: Counter[str] = field(default_factory=Counter)
    """By file. A share counts the lines of one that it continues from 1."""

    @property
    def mapping(self) -> str:
        return "; ".join(self.mappings)

    def add(self, chunk: Chunk, mapping: str) -> None:
        self.has_filtered |= chunk.filtered > 0
        if len(chunk.events):
            self.mappings[mapping] = None
        elif (rejects := chunk.rejects) is not None and not self.typical_reject:
            commonest = pl.col("reason").is_in(rejects["reason"].mode().implode())
            self.typical_reject = rejects.filter(commonest).row(0, named=True)

    def include(self, later: "Account") -> None:
        if (reject := later.typical_reject) and not self.typical_reject:
            self.typical_reject = reject | {"line": reject["line"] + self.lines[reject["source"]]}
        self.mappings |= later.mappings
        self.has_filtered |= later.has_filtered
        self.lines += later.lines

    def refuse_emptiness(self, settings: ReadSettings) -> None:
        if self.mappings:
            return
        kind = f" of type {' or '.join(settings.event_types)}" if self.has_filtered and settings.event_type else ""
        if self.typical_reject:
            raise FirstlightError(f"{self.name} has no usable events{kind}; {describe_reject(self.typical_reject)}")
        if self.has_filtered and not kind:
            kind = " that --query keeps" if settings.query else " of a type that makes links"
        raise FirstlightError(f"{self.name} has no events{kind}")
