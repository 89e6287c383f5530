"""Replays a log through the dataflow."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..config import sections
from ..config.settings import Settings
from ..operators.catalog.settings import CatalogSettings
from ..operators.engine.ticks import Outcome
from ..operators.settings import ScoringSettings
from ..output.console import Progress, no_progress
from ..output.folder import check_output, write_output
from ..output.libraries import id_types_of
from ..output.result import Result
from ..output.settings import OutputSettings
from ..state.links.events import Events
from ..stream.formats.settings import ReadSettings
from ..stream.replay.feed import ReplayFeed
from ..stream.replay.loading import BatchLoading, Loading
from ..stream.runtime.settings import TickSettings, WorkerSettings
from .assembly import awards_of, build_engine, engine_settings
from .settings_fit import review_types
from .sources import Reading, cuts_of

if TYPE_CHECKING:
    from ..operators.engine.graph import Engine


def replay(
    source: Any = None,
    out: str | os.PathLike[str] | None = None,
    state: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Result:
    """Replay a log and return its tables. `out` also writes the output folder, and `state` a state folder.

    `source` is a path, a list of paths, or a pandas, Polars or Arrow table. `settings` are the command's flags,
    such as `min_rating=4`. Raises `FirstlightError` for anything that the caller can put right.
    """
    validated = Settings([*sections.REPLAY, OutputSettings], settings)
    if out is not None:
        check_output(Path(out))
    result = run_replay(source, validated, state=None if state is None else Path(state))
    if out is not None:
        write_output(result, Path(out), validated[OutputSettings].users_format)
    return replace(result, id_types=id_types_of(source, validated[ReadSettings]))


def run_replay(
    source: Any,
    settings: Settings,
    progress: Progress = no_progress,
    state: Path | None = None,
) -> Result:
    """With the sections in `sections.REPLAY`."""
    with ExitStack() as stack:
        keeper = catalog = None
        if state is not None:
            from ..stream.storage.replay_writer import ReplayKeeper
            from .catalogs import read_catalog_of

            keeper = stack.enter_context(ReplayKeeper(state))
            catalog = read_catalog_of(settings, keeper)  # before the reading thread writes to the folder
        # First, so that the log is being read while numba and Bytewax load.
        reading = Reading(source, settings, progress, keeper.add if keeper else None, shared=True)
        stack.enter_context(closing(reading))
        loading = reading.loading()
        if catalog is None and settings[CatalogSettings].catalog is not None:
            from .catalogs import read_beside

            catalog, loading.ticks = stack.enter_context(read_beside(loading.ticks, settings))
        engine = build_engine(settings, catalog=catalog)
        record = keeper.record if keeper else lambda outcome: None
        feed = play(loading, engine, settings, progress, keeper is not None, record)
        result = result_of(feed, reading, settings)
        if keeper:
            keeper.finish(feed.last.now_ns, feed.alerts, feed.last.models or {}, result.summary["settings"])
    return result


def play(
    log: Loading | Iterable[Events],
    engine: Engine,
    settings: Settings,
    progress: Progress = no_progress,
    save_models: bool = False,
    on_outcome: Callable[[Outcome], None] = lambda outcome: None,
) -> ReplayFeed:
    """Run events through the dataflow, and return the finished feed."""
    from ..stream.runtime.dataflow import run_dataflow

    def on_scored(outcome: Outcome, ticks: int) -> None:
        on_outcome(outcome)
        progress("Scoring", outcome.tick, ticks)

    loading = log if isinstance(log, Loading) else BatchLoading(log, cuts_of(settings))
    with awards_of(settings) as awards:
        feed = ReplayFeed(loading, settings[ScoringSettings], awards, on_scored, save_models)
        run_dataflow(engine, feed, settings[WorkerSettings])
    return feed


def result_of(feed: ReplayFeed, reading: Reading, settings: Settings) -> Result:
    used = engine_settings(settings) | settings.of(TickSettings, ReadSettings)
    facts = {"filtered": reading.filtered, "ticks": feed.last.tick, "mapping": reading.mapping}
    review_types(reading.types, settings[ReadSettings])
    reasons = reading.rejects.reasons
    facts |= {"rejected": reasons.total(), "rejected_by_reason": reasons, "event_types": reading.types.summary()}
    facts |= {"unmatched": reading.unmatched} if reading.unmatched else {}
    return Result.of(feed.last, feed.alerts, reading.rejects.kept, used, **facts)
