"""What a replay or a stopped run has to show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from ..operators.engine.ticks import Alert, Outcome
from ..operators.units import rfc3339

_NO_REJECTS = pl.DataFrame(schema={"source": pl.String, "line": pl.Int64, "reason": pl.String, "record": pl.String})
_ALERT_COLUMNS = ("id", "kind", "status", "user", "item", "timestamp")


@dataclass(frozen=True)
class Result:
    """The output folder's files as Polars tables."""

    summary: dict[str, Any]
    users: pl.DataFrame = field(repr=False)
    alert_records: list[Alert] = field(repr=False)
    rejected: pl.DataFrame = field(repr=False)
    extra: dict[str, pl.DataFrame] = field(repr=False)
    """The tables of optional features, such as `forecasts`."""

    @classmethod
    def of(
        cls,
        last: Outcome,
        alerts: list[Alert],
        rejects: Sequence[pl.DataFrame],
        settings: dict[str, Any],
        **facts: Any,
    ) -> Result:
        """From the outcome of a last tick. `facts` are added to the summary."""
        assert last.tables is not None
        rejected = pl.concat(rejects, how="diagonal_relaxed") if rejects else _NO_REJECTS
        totals = asdict(last.totals)
        summary = {"events": totals.pop("events"), "rejected": len(rejected), **totals, "p": last.totals.p}
        summary |= last.tables.summary | {"as_of": rfc3339(last.now_ns), **facts, "settings": settings}
        return cls(summary, last.tables.users, alerts, rejected, last.tables.extra)

    @cached_property
    def alerts(self) -> pl.DataFrame:
        """One row an alert, with null in the fields that its kind does not have."""
        if not self.alert_records:
            return pl.DataFrame(schema=dict.fromkeys(_ALERT_COLUMNS, pl.String))
        table = pl.DataFrame(self.alert_records, infer_schema_length=None)
        absent = [pl.lit(None, pl.String).alias(name) for name in _ALERT_COLUMNS if name not in table.columns]
        return table.with_columns(absent).select(*_ALERT_COLUMNS, pl.exclude(_ALERT_COLUMNS))

    @property
    def forecasts(self) -> pl.DataFrame | None:
        return self.extra.get("forecasts")
