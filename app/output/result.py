"""What a replay or a stopped run has to show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from ..operators.engine.ticks import Alert, Outcome
from ..operators.units import rfc3339
from ..state.errors import FirstlightError

if TYPE_CHECKING:
    from .libraries import IdTypes

_NO_REJECTS = pl.DataFrame(schema={"source": pl.String, "line": pl.Int64, "reason": pl.String, "record": pl.String})
_ALERT_COLUMNS = ("id", "kind", "status", "user", "item", "timestamp")
_TIME_COLUMNS = "^(timestamp|closes|first_link)$"


@dataclass(frozen=True)
class Result:
    """The output folder's files as Polars tables."""

    summary: dict[str, Any]
    users: pl.DataFrame = field(repr=False)
    alert_records: list[Alert] = field(repr=False)
    rejected: pl.DataFrame = field(repr=False)
    extra: dict[str, pl.DataFrame] = field(repr=False)
    """The tables of optional features, such as `forecasts`, as they are written."""
    id_types: IdTypes = field(default_factory=dict, repr=False)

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
            return with_datetimes(pl.DataFrame(schema=dict.fromkeys(_ALERT_COLUMNS, pl.String)))
        table = pl.DataFrame(self.alert_records, infer_schema_length=None)
        absent = [pl.lit(None, pl.String).alias(name) for name in _ALERT_COLUMNS if name not in table.columns]
        return with_datetimes(table.with_columns(absent).select(*_ALERT_COLUMNS, pl.exclude(_ALERT_COLUMNS)))

    @cached_property
    def forecasts(self) -> pl.DataFrame | None:
        """With `gained` and `rose`, which are null until a forecast's horizon has passed."""
        if "forecasts" not in self.extra:
            return None
        forecasts, outcomes = self.extra["forecasts"], self.extra["forecast_outcomes"]
        return with_datetimes(forecasts.join(outcomes, on="item", how="left", maintain_order="left"))

    @cached_property
    def picking_now(self) -> pl.DataFrame:
        """What the alerting users were picking at the end, best first."""
        return with_datetimes(self.extra["picking_now"])

    def to_pandas(self, table: str = "users") -> Any:
        """One of the tables, by name, with `user` and `item` typed as they were in the log, so that joins match."""
        from .libraries import as_pandas, with_id_types

        names = dict.fromkeys(["users", "alerts", "rejected", *self.extra])
        if table not in names:
            raise FirstlightError(f"this result has no table {table!r}, only {', '.join(names)}")
        found = getattr(self, table) if hasattr(self, table) else with_datetimes(self.extra[table])
        return as_pandas(with_id_types(found, self.id_types), self.id_types)

    def _repr_html_(self) -> str:
        from .notebook import summary_of

        return summary_of(self)


def with_datetimes(table: pl.DataFrame) -> pl.DataFrame:
    """In place of the text that files hold."""
    if "pickers" in table.columns:
        table = table.with_columns(
            pl.col("pickers").list.eval(pl.element().struct.with_fields(_read(pl.field("timestamp"))))
        )
    return table.with_columns(_read(pl.col(_TIME_COLUMNS)))


def _read(times: pl.Expr) -> pl.Expr:
    return times.str.to_datetime("%+", time_unit="ns", time_zone="UTC")
