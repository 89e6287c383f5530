"""The forecasts of the items that one worker owns, as tables and as plain JSON values."""

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.rising.items import ForecastStore
from ...state.rising.layout import NONE
from ..units import rfc3339


class Snapshot(NamedTuple):
    """Some forecasts, with ids as text, so that they may travel."""

    forecasts: Array
    is_open: Array
    items: Texts
    adoptions: Array
    evidence: Array
    adopters: Texts
    """Of the adoptions that have not been withdrawn."""

    def details(self, rows: Array) -> list[dict[str, Any]]:
        """As these stood at their triggers, less the adopters who have since withdrawn."""
        stands = self.adoptions["user"] != NONE
        names = iter(self.adopters.take((np.cumsum(stands).reshape(stands.shape) - 1)[rows][stands[rows]]).to_list())
        evidence = self.evidence[rows]
        surprisals = evidence["surprisal"].astype(np.float64).round(3)
        columns = (
            self.adoptions["time_ns"][rows],
            evidence["links"],
            as_ratios(evidence["record"]),
            np.where(np.isnan(surprisals), None, surprisals),  # type: ignore[call-overload]
            stands[rows],
        )
        own = self.forecasts[["probability", "adoption_seconds", "closes_ns"]][rows].tolist()
        return [
            {
                "probability": probability,
                "adoption_seconds": seconds,
                "closes": rfc3339(closes_ns),
                "adopters": [
                    {
                        "user": next(names),
                        "timestamp": rfc3339(ns),
                        "links": links,
                        "record": record,
                        "surprisal": value,
                    }
                    for ns, links, record, value, is_standing in zip(*adopters, strict=True)
                    if is_standing
                ],
            }
            for (probability, seconds, closes_ns), *adopters in zip(own, *(x.tolist() for x in columns), strict=True)
        ]


class ForecastShard:
    """Shared by the steps keyed by item. Other threads may call `likeliest`, `described` and `chances`."""

    def __init__(self, store: ForecastStore, users: Interner, items: Interner) -> None:
        self.store, self.users, self.items = store, users, items
        self.moving = threading.Lock()
        """Held while rows are cleared or moved, and while another thread reads them."""

    def likeliest(self, limit: int) -> list[dict[str, Any]]:
        """Open forecasts, in the order of `by_probability`."""
        with self.moving:
            closed = self.store.closed
            doubts = -self.store.forecasts["probability"][closed:]
            bar = np.partition(doubts, limit)[limit] if limit < len(doubts) else math.nan
            rows = np.flatnonzero(doubts <= (0.0 if math.isnan(bar) else bar))
            names = self.items.texts(self.store.forecasts["item"][closed + rows]).to_series()
            best = pl.DataFrame({"row": rows, "doubt": doubts[rows], "item": names}).sort("doubt", "item").head(limit)
            return self._described(closed + best["row"].to_numpy())

    def described(self, items: Sequence[str]) -> list[dict[str, Any]]:
        """Those of these items that have a forecast."""
        with self.moving:
            return self._described(self._rows_of(items))

    def chances(self, items: Sequence[str]) -> dict[str, float]:
        """The probabilities of those of these items whose forecast is open."""
        with self.moving:
            rows = self._rows_of(items)
            forecasts = self.store.forecasts[rows[rows >= self.store.closed]]
            return dict(zip(self._names(forecasts).to_list(), forecasts["probability"].tolist(), strict=True))

    def outcomes(self, items: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Of those of these items whose horizon has passed."""
        rows = self.store.rows_of(self.items.find(Texts.of(items)))
        forecasts = self.store.forecasts[rows[(rows >= 0) & (rows < self.store.closed)]]
        return dict(zip(self._names(forecasts).to_list(), map(outcome_of, forecasts), strict=True))

    def probabilities(self, items: Array, before_ns: Array) -> Array:
        """For each item's number, its forecast if that was made before the time, and otherwise NaN."""
        rows, forecasts = self.store.rows_of(items), self.store.records.forecasts
        return np.where((rows >= 0) & (forecasts["time_ns"][rows] < before_ns), forecasts["probability"][rows], np.nan)

    def snapshot(self, rows: Array) -> Snapshot:
        records = self.store.records
        forecasts = records.forecasts.take(rows)
        adoptions, evidence = records.adoptions.take(forecasts["item"], axis=0), records.evidence.take(rows, axis=0)
        adopters = self.users.texts(adoptions["user"][adoptions["user"] != NONE])
        return Snapshot(forecasts, rows >= self.store.closed, self._names(forecasts), adoptions, evidence, adopters)

    def table(self, with_evidence: bool = False) -> pl.DataFrame:
        """Every forecast. `gained` and `rose` are null while the horizon is open."""
        forecasts = self.store.forecasts
        rows = np.flatnonzero(~np.isnan(forecasts["probability"]))
        own = "hash", "time_ns", "probability", "adoption_seconds", "adoption_links", "gained", "rose", "trained"
        columns = {name: forecasts[name][rows] for name in own}
        if with_evidence:
            evidence = self.store.records.evidence.take(rows, axis=0)
            columns["surprisal"] = evidence["surprisal"].mean(axis=1, dtype=np.float64)
            columns["record"] = np.exp(evidence["record"].mean(axis=1, dtype=np.float64))
        table = pl.DataFrame(
            {"item": self.items.texts(forecasts["item"][rows]).to_series(), **columns}, nan_to_null=True
        )
        is_closed = pl.lit(pl.Series(rows < self.store.closed))
        return table.with_columns(pl.when(is_closed).then(x) for x in (pl.col("gained").cast(pl.Int64), pl.col("rose")))

    def _names(self, forecasts: Array) -> Texts:
        return self.items.texts(forecasts["item"])

    def _rows_of(self, items: Sequence[str]) -> Array:
        rows = self.store.rows_of(self.items.find(Texts.of(items)))
        rows = rows[rows >= 0]
        made: Array = rows[~np.isnan(self.store.forecasts["probability"][rows])]
        return made

    def _described(self, rows: Array) -> list[dict[str, Any]]:
        found = self.snapshot(rows)
        own = found.items.to_list(), found.forecasts[["time_ns", "gained"]].tolist(), found.is_open.tolist()
        return [
            {"item": item, "timestamp": rfc3339(time_ns), **details, "open": is_open, "gained": gained}
            for item, (time_ns, gained), is_open, details in zip(*own, found.details(np.arange(len(rows))), strict=True)
        ]


def by_probability(forecast: dict[str, Any]) -> tuple[float, str]:
    return -forecast["probability"], forecast["item"]


def outcome_of(forecast: Any) -> dict[str, Any]:
    return {"gained": int(forecast["gained"]), "rose": bool(forecast["rose"])}


def joined_tables(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The shards' tables in time order, and in one that no number of shards changes."""
    return pl.concat(tables).sort("time_ns", "hash").drop("hash")


def as_ratios(log_growth: Array) -> Array:
    ratios: Array = np.exp(log_growth, dtype=np.float64).round(3)
    return ratios
