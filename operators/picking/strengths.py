"""What users are good at: how their graded links did in each category."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from ...state.growth.evidence import PRIOR_SITTINGS
from ...state.growth.grades import Grades
from ...state.growth.peers import SITTING_GAP_NS
from ...state.growth.threshold import LEAST_SITTINGS
from ...state.ids.texts import Texts

Strengths: TypeAlias = dict[str, list[dict[str, Any]]]
"""By user, best first: `category`, `graded_links`, `outgrowth`, and whether that is `good`."""

_STANDARD_ERRORS = 2


class Records(NamedTuple):
    """Reading them does not need the engine to be at rest."""

    links: Sequence[pl.DataFrame]
    """Tables of `early_links`."""
    grades: Grades | None

    def strengths(self) -> Strengths:
        """Leaves out the users who have no graded link in any category."""
        if not (self.links and self.grades) or not ((links := pl.concat(self.links))["category"] != "").any():
            return {}
        links = links.sort("user", "time_ns", "item")
        time_ns, place, growth = links.select("time_ns", "place", pl.col("degree") - pl.col("place")).to_numpy().T
        excess = self.grades.excess(time_ns, place, growth, Texts.from_series(links["category"]))
        opens = (pl.col("user") != pl.col("user").shift()) | (pl.col("time_ns").diff() > SITTING_GAP_NS)
        weight, own = pl.col("weight").sum(), pl.col("excess")
        rows = (
            links.lazy()
            .with_columns(sitting=opens.fill_null(True).cum_sum(), excess=excess)
            .with_columns(weight=1 / pl.len().over("sitting"))
            .filter(own.is_not_nan(), pl.col("category") != "")
            .group_by("user", "category", "sitting", maintain_order=True)
            .agg(weight, (own * pl.col("weight")).sum(), graded_links=pl.len())
            .group_by("user", "category")
            .agg(
                pl.col("graded_links").sum(),
                outgrowth=(own.sum() / (weight + PRIOR_SITTINGS)).exp().round(3),
                good=(pl.len() >= LEAST_SITTINGS) & (own.sum() > _STANDARD_ERRORS * (own**2).sum().sqrt()),
            )
            .sort("good", "outgrowth", "category", descending=[True, True, False])
        )
        return rows.collect().rows_by_key("user", named=True)

    def good_at(self) -> dict[str, list[str]]:
        return {user: [row["category"] for row in rows if row["good"]] for user, rows in self.strengths().items()}
