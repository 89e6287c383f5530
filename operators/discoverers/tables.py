"""The table of every user, and the figures that go with it."""

from collections.abc import Mapping

import polars as pl

from ..branches.protocol import BranchTables
from ..engine.ticks import Tables, Totals
from .scores import Scores


def final_tables(
    everyone: Scores,
    adjusted: dict[str, float],
    alerting: Mapping[str, str],
    good_at: Mapping[str, list[str]],
    totals: Totals,
    null_level: float,
) -> Tables:
    """`alerting` gives the basis of each open alert."""
    user, columns = pl.col("user"), everyone.columns()
    users = (
        pl.DataFrame({"user": everyone.user.to_series(), **columns})
        .sort("surprisal", user, descending=[True, False])
        .with_columns(
            discoverer=pl.col("surprisal") > totals.threshold,
            alerting=user.is_in(pl.Series(list(alerting), dtype=pl.String).implode()),
        )
    )
    # Discoverers come first. Which other users were adjusted depends on the sharding, so none of them is shown.
    discoverers = int(users["discoverer"].sum())
    shown = pl.Series([adjusted.get(name) for name in users["user"].head(discoverers)], dtype=pl.Float64)
    users = users.with_columns(adjusted_surprisal=shown.extend_constant(None, len(users) - len(shown)))
    if everyone.growth:
        users = users.with_columns(basis=user.replace_strict(alerting, default=None, return_dtype=pl.String))
    if rows := [(name, good_at[name]) for name in alerting if name in good_at]:
        strengths = pl.DataFrame(rows, {"user": pl.String, "good_at": pl.List(pl.String)}, orient="row")
        users = users.join(strengths, on="user", how="left", maintain_order="left")
    return Tables(users, {"discoverers": discoverers, "null_level": null_level})


def with_branch(tables: Tables, branch: BranchTables) -> Tables:
    users = tables.users
    if branch.user_columns is not None:
        users = users.join(branch.user_columns, on="user", how="left", maintain_order="left")
    return Tables(users, tables.summary | branch.summary, tables.extra | branch.extra)
