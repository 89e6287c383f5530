"""Rejected records: all are counted by reason, and the first of each reason are kept."""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from ...state.native.arrays import Array
from . import limits
from .batch import Batch


class RejectLog:
    """Given the rejects of a log in order, keeps the same ones wherever the log was cut into batches."""

    def __init__(self, is_share: bool = False) -> None:
        """A share cannot tell which of its rejects there will be room for."""
        self.kept: list[pl.DataFrame] = []
        self.reasons = Counter[str]()
        self._room = sys.maxsize if is_share else limits.KEPT_REJECTS

    def add(self, rejects: pl.DataFrame | None, left_out: Mapping[str, int]) -> None:
        if rejects is not None:
            counts = dict(rejects["reason"].value_counts().rows())
            earlier = pl.col("reason").replace_strict({reason: self.reasons[reason] for reason in counts})
            place = pl.int_range(pl.len()).over("reason") + earlier
            kept = rejects.filter(place < limits.KEPT_OF_A_REASON).head(self._room)
            if kept.height:
                self.kept.append(kept)
                self._room -= kept.height
            self.reasons.update(counts)
        self.reasons.update(left_out)

    def include(self, later: "RejectLog", lines_before: Mapping[str, int]) -> None:
        """Adds those of the next share, which counts the lines of a source that it continues from 1."""
        reasons = self.reasons + later.reasons
        before = pl.col("source").replace_strict(dict(lines_before), default=0, return_dtype=pl.Int64)
        for rejects in later.kept:
            self.add(rejects.with_columns(pl.col("line") + before) if lines_before else rejects, {})
        self.reasons = reasons


def rejects_of(source: str, batch: Batch, rows: Array) -> tuple[pl.DataFrame | None, dict[str, int]]:
    """The first of the given rows for each reason, and how many more there are. Blank rows are no rejects."""
    if not len(rows := batch.filled(rows)):
        return None, {}
    by_reason = batch.faults.by_reason(rows)
    most = limits.KEPT_OF_A_REASON
    rows = np.sort(np.concatenate([each[:most] for each in by_reason.values()]))
    rejects = pl.DataFrame(
        {
            "source": source,
            "line": batch.lines_of(rows),
            "reason": batch.faults.reasons(rows),
            "record": batch.records(rows).str.strip_chars_end("\r\n").str.head(limits.SHOWN_CHARACTERS),
        }
    )
    return rejects, {reason: len(each) - most for reason, each in by_reason.items() if len(each) > most}


def describe_reject(reject: dict[str, Any]) -> str:
    return f"line {reject['line']}, {reject['record'][:80]!r}: {reject['reason']}"
