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
        """From the outcome of a last tick. `facts` are added to the summary.

        `rejects` are those that were kept, and the fact `rejected` is how many there were. The facts
        `rejected_by_reason` and `event_types` (the summary of a `TypeCounts`) are given only if they hold something.
        """
        assert last.tables is not None
        rejected = pl.concat(rejects, how="diagonal_relaxed") if rejects else _NO_REJECTS
        totals = asdict(last.totals)
        reasons, types = facts.pop("rejected_by_reason", {}), facts.pop("event_types", {})
        summary = {"events": totals.pop("events"), "rejected": len(rejected), **totals, "p": last.totals.p}
        summary |= last.tables.summary | {"as_of": rfc3339(last.now_ns), **facts}
        details = {
            "rejected_by_reason": dict(sorted(reasons.items(), key=lambda entry: (-entry[1], entry[0]))),
            "rejected_left_out": max(summary["rejected"] - len(rejected), 0),
            "event_types": types,
        }
        summary |= {name: detail for name, detail in details.items() if detail} | {"settings": settings}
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
