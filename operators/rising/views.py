"""Forecasts as tables and as plain JSON values. It only reads."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ...state.ids.interner import Interner
from ...state.native.arrays import Array
from ...state.rising.layout import NONE
from ...state.rising.store import PEERS, ForecastStore
from ..time_columns import rfc3339_column
from ..units import rfc3339
from .model import share_in_top

NO_OUTCOME: dict[str, Any] = {"gained": None, "rose": None}


@dataclass(frozen=True, slots=True)
class ForecastViews:
    store: ForecastStore
    users: Interner
    items: Interner

    def row_of(self, item: str) -> int | None:
        """Where the item's forecast is, if it has one."""
        row = self.store.row_of(self.items.number(item))
        return None if row is None or math.isnan(self.store.forecasts[row]["probability"]) else row

    def item(self, row: int) -> str:
        return self.items.text(int(self.store.forecasts[row]["item"]))

    def forecast(self, row: int) -> dict[str, Any]:
        """As it stood at the trigger, less the adopters who have since withdrawn."""
        records = self.store.records
        forecast = records.forecasts[row]
        adopters = zip(records.adoptions[forecast["item"]].tolist(), records.evidence[row].tolist(), strict=True)
        return {
            "probability": float(forecast["probability"]),
            "adoption_seconds": float(forecast["adoption_seconds"]),
            "closes": rfc3339(forecast["closes_ns"]),
            "adopters": [
                {
                    "user": self.users.text(user),
                    "timestamp": rfc3339(time_ns),
                    "links": links,
                    "record": _as_ratio(record),
                    "surprisal": None if math.isnan(surprisal) else round(surprisal, 3),
                }
                for (time_ns, _, user, _), (links, record, surprisal) in adopters
                if user != NONE
            ],
        }

    def outcome(self, item: str) -> dict[str, Any]:
        """The links gained, and whether that is in the top tenth of the forecasts up to this one."""
        row = self.store.row_of(self.items.number(item))
        if row is None:
            return NO_OUTCOME
        return {"gained": int(self.store.forecasts[row]["gained"]), "rose": bool(self._rose(row, row + 1)[0])}

    def outcomes(self) -> pl.DataFrame:
        """The `outcome` of each forecast whose horizon has passed."""
        closed = self.store.forecasts[: self.store.closed]
        rows = np.flatnonzero(~np.isnan(closed["probability"]))
        item, gained = self.items.texts(closed["item"][rows]).to_series(), closed["gained"][rows].astype(np.int64)
        return pl.DataFrame({"item": item, "gained": gained, "rose": self._rose(0, len(closed))[rows]})

    def probabilities(self, items: Array, before_ns: Array) -> Array:
        """For each item's number, its forecast if that was made before the time, and otherwise NaN."""
        records, found = self.store.records, np.full(len(items), np.nan)
        asked = np.flatnonzero(items < len(records.items))
        asked = asked[records.items["forecast"][items[asked]] > 0]
        forecasts = records.forecasts[records.items["forecast"][items[asked]] - 1]
        found[asked] = np.where(forecasts["time_ns"] < before_ns[asked], forecasts["probability"], np.nan)
        return found

    def records(self) -> pl.DataFrame:
        """The `record` of each user who has links."""
        users = self.store.records.users
        numbers = np.flatnonzero(users["links"])
        record = np.exp(users["record"][numbers], dtype=np.float64).round(3)
        return pl.DataFrame({"user": self.users.texts(numbers).to_series(), "rising_record": record})

    def user(self, user: str) -> dict[str, Any] | None:
        number, users = self.users.number(user), self.store.records.users
        if number is None or number >= len(users) or not users[number]["links"]:
            return None
        return {"early_picks": int(users[number]["picks"]), "record": _as_ratio(float(users[number]["record"]))}

    def likeliest_open(self, limit: int) -> list[int]:
        closed = self.store.closed
        doubts = -self.store.forecasts["probability"][closed:]
        bar = np.partition(doubts, limit)[limit] if limit < len(doubts) else math.nan
        rows = np.flatnonzero(doubts <= (0.0 if math.isnan(bar) else bar))
        likeliest: list[int] = (closed + rows[np.argsort(doubts[rows], kind="stable")[:limit]]).tolist()
        return likeliest

    def table(self) -> pl.DataFrame:
        """Every forecast in the order made, with its `row`. `gained` is null while the horizon is open."""
        rows = np.flatnonzero(~np.isnan(self.store.forecasts["probability"]))
        forecasts, evidence = self.store.forecasts.take(rows), self.store.records.evidence.take(rows, axis=0)
        own = "time_ns", "probability", "adoption_seconds", "adoption_links", "gained", "trained"
        table = pl.DataFrame(
            {
                "row": rows,
                "item": self.items.texts(forecasts["item"]).to_series(),
                **{name: np.ascontiguousarray(forecasts[name]) for name in own},
                "surprisal": pl.Series(evidence["surprisal"].mean(axis=1, dtype=np.float64), nan_to_null=True),
                "record": np.exp(evidence["record"].mean(axis=1, dtype=np.float64)),
            }
        )
        gained = pl.when(pl.col("row") < self.store.closed).then(pl.col("gained").cast(pl.Int64))
        return table.with_columns(gained)

    def _rose(self, start: int, end: int) -> Array:
        first = max(start + 1 - PEERS, 0)
        peers = self.store.forecasts[first:end]
        gained = pl.Series(np.where(peers["void"], np.nan, peers["gained"]), nan_to_null=True)
        low, high = (gained.rolling_rank(PEERS, ties, min_samples=1).to_numpy() for ties in ("min", "max"))
        count = gained.is_not_null().rolling_sum(PEERS, min_samples=1).to_numpy().clip(min=1)
        return share_in_top((low - 1) / count, high / count)[start - first :] >= 0.5


def as_written(table: pl.DataFrame) -> pl.DataFrame:
    """The rows of forecasts.jsonl, which hold nothing that was unknown at the trigger."""
    timestamp = rfc3339_column("time_ns").alias("timestamp")
    return table.lazy().select("item", timestamp, "probability", "adoption_seconds", "trained").collect()


def _as_ratio(log_growth: float) -> float:
    return round(math.exp(log_growth), 3)
