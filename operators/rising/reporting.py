"""One key: raises the alerts on rising items, and puts the shards' counts and tables together."""

import logging
from typing import Any

import polars as pl

from ...state.links.events import SECOND_NS
from ..branches.protocol import BranchResult, BranchTables
from ..engine.messages import TickHeader
from ..time_columns import rfc3339_column
from .alerts import RisingAlerts
from .learning import LearningStep
from .predicting import Counts, Report
from .settings import RisingSettings
from .shard import joined_tables

_log = logging.getLogger(__name__)


class ReportingStep:
    def __init__(self, settings: RisingSettings, learning: LearningStep, alerts: RisingAlerts) -> None:
        self._asked = {"horizon_seconds": settings.horizon_ns / SECOND_NS, "trigger_links": settings.trigger_links}
        self._learning, self._alerts = learning, alerts
        self._figures: dict[str, Any] = Counts()._asdict() | {"learned": 0, "trained": False}
        self.open_forecasts: pl.DataFrame | None = None
        """Those of all shards, if the tick that was finished last was a last one."""

    def __call__(self, header: TickHeader, reports: list[Report], records: list[pl.DataFrame | None]) -> BranchResult:
        model, counts = self._learning.model, Counts(*map(sum, zip(*(each.counts for each in reports), strict=True)))
        if counts.missed and not self._figures["missed"]:
            _log.warning("An item's links came more than --horizon late, so it has no forecast (said only once)")
        self._figures = counts._asdict() | {"learned": model.outcomes, "trained": model.trained}
        news = [report.alerts for report in reports if report.alerts]
        alerts = self._alerts.announce(news, header.number) if news else []
        newest = [report.newest for report in reports if report.newest is not None]
        self.open_forecasts, tables = None, None
        if header.last:
            forecasts = joined_tables([report.table for report in reports if report.table is not None])
            self.open_forecasts = forecasts.filter(pl.col("gained").is_null())
            tables = self._tables(forecasts, pl.concat(each for each in records if each is not None))
        return BranchResult(alerts, self._learning.save(newest) if header.save else None, tables)

    def status(self) -> dict[str, Any]:
        return self._asked | self._figures | {"alerting": len(self._alerts.open())}

    def _tables(self, forecasts: pl.DataFrame, records: pl.DataFrame) -> BranchTables:
        outcomes = forecasts.select("item", "gained", "rose").drop_nulls()
        if len(forecasts) and not self._figures["trained"]:
            _log.warning(
                "Only %d forecasts have seen their horizon pass: too few to trust the model, so no rising item alerts."
                " A shorter --horizon learns sooner.",
                len(outcomes),
            )
        timestamp = rfc3339_column("time_ns").alias("timestamp")
        at_trigger = forecasts.lazy().select("item", timestamp, "probability", "adoption_seconds", "trained").collect()
        return BranchTables(
            records, {"rising": self.status()}, {"forecasts": at_trigger, "forecast_outcomes": outcomes}
        )
