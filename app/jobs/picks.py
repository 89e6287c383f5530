"""The list of picks, from the run that is going on a state folder or else from its last checkpoint."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ..operators.picking.ranking import SCHEMA
from ..output.console import Progress, no_progress
from ..queries.command_socket import Json
from ..state.errors import FirstlightError
from .asking import answer_of_run


class StoredPicks(NamedTuple):
    table: pl.DataFrame
    summary: Json
    alerting: int
    as_of: str | None


def picks_in(
    state: Path, categories: Sequence[str], lately: str | None, catalog: str | None, progress: Progress = no_progress
) -> StoredPicks:
    """`lately` and `catalog` take the place of the run's, which only a checkpoint allows."""
    categories = [each.encode(errors="replace").decode() for each in categories]  # arguments need not be UTF-8
    request = {"command": "picks", "categories": categories}
    answer = answer_of_run(state, request) if lately is None and catalog is None else None
    answer = answer or _from_checkpoint(state, categories, lately, catalog, progress)
    if categories:
        _refuse_unknown(categories, answer["known_categories"])
    return StoredPicks(pl.DataFrame(answer["rows"], SCHEMA), answer["summary"], answer["alerting"], answer["as_of"])


def as_flat(table: pl.DataFrame) -> pl.DataFrame:
    """For a spreadsheet: how many picked each item, who, and when the latest did."""
    users, times = (pl.col("pickers").list.eval(pl.element().struct.field(name)) for name in ("user", "timestamp"))
    return table.select(
        pl.exclude("pickers", "reason"),
        picks=users.list.len(),
        pickers=users,
        last_pick=times.list.last(),
        reason="reason",
    )


def _from_checkpoint(
    state: Path, categories: Sequence[str], lately: str | None, catalog: str | None, progress: Progress
) -> Json:
    from ..queries.command_answers import listed  # only now, as these load the engine
    from ..queries.views import Views
    from ..stream.storage.snapshot import Snapshot
    from .restoring import restored

    snapshot = Snapshot(state)
    changes = {"awards": None, "awards_topic": None} | ({} if lately is None else {"lately": lately})
    with restored(snapshot, snapshot.alerts(), changes, catalog, progress) as (engine, outcome):
        views = Views(engine)
        views.record(outcome)
        return listed(views, engine, categories)


def _refuse_unknown(categories: Sequence[str], known: list[str]) -> None:
    if not known:
        raise FirstlightError("--category: the run has no categories; they come from its --catalog or --category")
    for category in categories:
        if category not in known:
            close = difflib.get_close_matches(category, known, n=1) or [
                x for x in known if x.lower() == category.lower()
            ]
            hint = f"; did you mean {close[0]!r}?" if close else ""
            raise FirstlightError(f"--category: no item is in {category!r}{hint}")
