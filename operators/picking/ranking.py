"""Ranks the items that alerting users have lately been early on."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl

from ...state.ids.texts import Texts
from ...state.links.events import EARLIEST_NS, SECOND_NS
from ..alerts.wording import ordinal
from ..catalog.catalog import SHOWN, Catalog
from ..spans import span_in_words
from ..time_columns import rfc3339_column
from ..units import counted

_PICKER = pl.Struct({"user": pl.String, "place": pl.Int64, "timestamp": pl.String, "outgrowth": pl.Float64})
SCHEMA = pl.Schema(
    {
        "rank": pl.Int64(),
        **dict.fromkeys(("item", *SHOWN), pl.String()),
        "degree": pl.Int64(),
        "first_link": pl.String(),
    }
    | {"score": pl.Float64(), "forecast": pl.Float64(), "pickers": pl.List(_PICKER), "reason": pl.String()}
)

_LIFETIME_QUANTILE = 0.75
_SHORTEST_LIFETIME_NS = 1800 * SECOND_NS
_OLDEST, _LONGEST_SILENCE = 2, 0.25  # lifetimes
_HALVINGS = 8  # of a pick's weight in a lifetime
_LEAST_AGE = 0.05  # lifetimes, or one link a moment ago would be the fastest pace of all
_LEAST_WEIGHT = 0.05  # for a user who alerts on a few great finds, and is otherwise ordinary
_USUAL_FORECAST = 0.1

Forecasts: TypeAlias = Callable[[Sequence[str]], list[float]]
"""Gives each item's chance of taking off, or NaN."""


@dataclass(frozen=True)
class PickingNow:
    items: pl.DataFrame
    """Best first, with `category` and all else that the rows are made from."""
    lately_ns: int
    """How far back it looks."""
    quiet: int = 0
    """How many more items it would have if they had not gone quiet."""

    @cached_property
    def table(self) -> pl.DataFrame:
        """The rows of picking_now.jsonl."""
        return self.of()

    def of(self, categories: Collection[str] = (), limit: int | None = None, offset: int = 0) -> pl.DataFrame:
        """Rows keep their rank in the whole list. Only these are put into words, which takes longer than ranking."""
        if (items := self._among(categories)[offset:][:limit]).is_empty():
            return pl.DataFrame(schema=SCHEMA)
        reasons = pl.Series(map(_reason, items.drop("pickers").iter_rows(named=True)), dtype=pl.String)
        return items.with_columns(first_link=rfc3339_column("first_ns"), reason=reasons).select(*SCHEMA).cast(SCHEMA)

    def count(self, categories: Collection[str] = ()) -> int:
        return len(self._among(categories))

    def summary(self) -> dict[str, Any]:
        return {"items": len(self.items), "lately_seconds": self.lately_ns / SECOND_NS, "quiet": self.quiet}

    def _among(self, categories: Collection[str]) -> pl.DataFrame:
        return self.items.filter(pl.col("category").is_in(list(categories))) if categories else self.items


@dataclass(frozen=True)
class Picked:
    """All that the list is made from. Ranking it does not need the engine to be at rest."""

    links: Sequence[pl.DataFrame]
    """The `early_links` of the alerting users."""
    outgrowth: dict[str, float | None]
    """By alerting user. None if the rule does not grade growth."""
    now_ns: int
    cutoff: int
    lately_ns: int | None
    catalog: Catalog
    forecasts: Forecasts | None

    def ranked(self) -> PickingNow:
        if not (self.links and self.outgrowth):
            return PickingNow(pl.DataFrame(schema=SCHEMA), self.lately_ns or 0)
        users = pl.DataFrame(list(self.outgrowth.items()), {"user": pl.String, "outgrowth": pl.Float64}, orient="row")
        links = pl.concat(self.links).join(users, on="user")
        lifetime_ns = _lifetime_ns(links)
        recent = self._recent(links, lifetime_ns)
        items = self._scored(recent.filter("is_listed"), lifetime_ns)
        items = items.hstack(self.catalog.shown(Texts.from_series(items["item"]))).with_row_index("rank", 1)
        quiet = recent["item"].n_unique() - len(items)
        return PickingNow(items, self.lately_ns or lifetime_ns, quiet)

    def _recent(self, links: pl.DataFrame, lifetime_ns: int) -> pl.DataFrame:
        """To items that are young and not popular. Those that have gone quiet are listed only if a span is given."""

        def within(span_ns: float, column: str) -> pl.Expr:
            return pl.col(column) > max(self.now_ns - int(span_ns), EARLIEST_NS)

        lately_ns = self.lately_ns or lifetime_ns
        is_young = within(_OLDEST * max(lately_ns, lifetime_ns), "first_ns") & (pl.col("degree") <= self.cutoff)
        is_growing = within(_LONGEST_SILENCE * lifetime_ns, "last_ns") | pl.col("has_later_links")
        is_listed = is_growing | (self.lately_ns is not None)
        return links.filter(within(lately_ns, "time_ns"), is_young).with_columns(is_listed=is_listed)

    def _scored(self, links: pl.DataFrame, lifetime_ns: int) -> pl.DataFrame:
        """A row for each item, best first."""

        def age_ns(column: str) -> pl.Expr:
            return (self.now_ns - pl.col(column).cast(pl.Int128)).cast(pl.Float64).clip(0)

        trust = pl.col("outgrowth").log().clip(_LEAST_WEIGHT).fill_null(1.0)
        weight = trust * 2 ** (-_HALVINGS * age_ns("time_ns") / lifetime_ns)
        links = links.with_columns(weight=weight, timestamp=rfc3339_column("time_ns"), pick_age_ns=age_ns("time_ns"))
        items = (
            links.sort("item", "place")
            .group_by("item", maintain_order=True)
            .agg(
                pl.col("degree", "first_ns").first(),
                pl.col("user", "place", "pick_age_ns").get(pl.col("weight").arg_max()),
                pl.col("weight").sum(),
                picks=pl.len(),
                pickers=pl.struct(field.name for field in _PICKER.fields),
            )
        )
        chances = self.forecasts(items["item"].to_list()) if self.forecasts else [math.nan] * len(items)
        items = items.with_columns(
            age_ns=age_ns("first_ns"), forecast=pl.Series(chances, dtype=pl.Float64).fill_nan(None)
        )
        pace = pl.col("degree") / (pl.col("age_ns") / lifetime_ns + _LEAST_AGE)
        score = pl.col("weight") * pace * (pl.col("forecast") / _USUAL_FORECAST).sqrt().fill_null(1.0)
        return items.with_columns(score=score.round_sig_figs(6)).sort("score", "item", descending=[True, False])


def _lifetime_ns(links: pl.DataFrame) -> int:
    """How long the items that these users pick go on getting their first links: hours for news, months for films."""
    spans_ns = links.filter(pl.col("degree") > 1).select(pl.col("last_ns").cast(pl.Int128) - pl.col("first_ns"))
    usual_ns = spans_ns.cast(pl.Float64).quantile(_LIFETIME_QUANTILE, "higher").item() or 0
    return max(int(usual_ns), _SHORTEST_LIFETIME_NS)


def _reason(row: dict[str, Any]) -> str:
    ago_s, age_s = row["pick_age_ns"] // SECOND_NS, max(row["age_ns"] // SECOND_NS, 1)
    when = f"{span_in_words(ago_s)} ago" if ago_s else "just now"
    others = f", and by {counted(row['picks'] - 1, 'other discoverer')}" if row["picks"] > 1 else ""
    forecast = "" if row["forecast"] is None else f" The forecast gives it {row['forecast']:.0%} to take off."
    return (
        f"Picked {when} by {row['user']}, {ordinal(row['place'])} on it{others}."
        f" It has {counted(row['degree'], 'link')} in {span_in_words(age_s)}.{forecast}"
    )
