"""The backtest's own replay, and all that its tests take from the engine."""

import polars as pl

from ..config.settings import Settings
from ..jobs.assembly import build_engine
from ..jobs.replay import play, result_of
from ..jobs.sources import Reading
from ..operators.catalog.catalog import Catalog
from ..operators.rising.branch import RisingBranch
from ..operators.rising.settings import RisingSettings
from ..output.console import Progress
from ..stream.replay.loading import Loading
from .past_lists import ListKeeper
from .reruns import Reruns
from .study import Study


def replayed(
    loading: Loading,
    reading: Reading,
    catalog: Catalog,
    reruns: Reruns,
    ticks: int,
    settings: Settings,
    progress: Progress,
) -> Study:
    """The `settings` have forecasts on."""
    engine, scoring = build_engine(settings, catalog=catalog), reruns.scoring
    keeper, keeps_every_link = ListKeeper(engine, ticks), not (scoring.window or scoring.retain)
    feed = play(loading, engine, settings, progress, on_outcome=keeper)
    result = result_of(feed, reading, settings)

    (rising,) = (branch for branch in engine.branches if isinstance(branch, RisingBranch))
    summary, users = result.summary, result.users
    if not keeps_every_link:  # the tests are of the whole log
        totals, whole = reruns.whole_log_scores()
        alerting = pl.col("user").is_in(users.filter("alerting")["user"].implode())
        summary, users = summary | totals, whole.with_columns(alerting=alerting)
    return Study(
        reruns=reruns,
        is_new=reruns.new_items(engine if keeps_every_link and scoring.grades_growth else None),
        horizon_ns=settings[RisingSettings].horizon_ns,
        replay=result,
        summary=summary,
        users=users,
        past_lists=keeper.lists,
        forecasts=rising.outcomes(),
    )
