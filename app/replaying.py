"""Replays a log through the dataflow."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from . import sections
from .assembly import build_engine, engine_settings, needs_ratings
from .console import Progress, no_progress
from .operators.settings import ScoringSettings
from .output import check_output, write_output
from .output_settings import OutputSettings
from .result import Result
from .settings import Settings
from .state.events import Events
from .stream.read_ahead import ReadAhead
from .stream.reading.log import Chunk, Log, open_log
from .stream.reading.settings import ReadSettings
from .stream.replay import ReplayFeed
from .stream.settings import TickSettings

if TYPE_CHECKING:
    from .operators.branch import Branch
    from .operators.engine import Engine


def replay(source: Any, out: str | os.PathLike[str] | None = None, **settings: Any) -> Result:
    """Replay a log and return its tables, also writing the output folder if `out` is given.

    `source` is a path, a list of paths, or a pandas, Polars or Arrow table. `settings` are the command's flags,
    such as `min_rating=4`. Raises `FirstlightError` for anything that the caller can put right.
    """
    validated = Settings([*sections.REPLAY, OutputSettings], settings)
    if out is not None:
        check_output(Path(out))
    result, _ = run_replay(source, validated)
    if out is not None:
        write_output(result, Path(out), validated[OutputSettings].users_format)
    return result


def run_replay(
    source: Any, settings: Settings, progress: Progress = no_progress, more_branches: Sequence[Branch] = ()
) -> tuple[Result, Engine]:
    """With the sections in `sections.REPLAY`. The engine is left as the last tick left it."""
    with closing(Reading(source, settings, progress)) as reading:
        # Only now, so that the log is being read while numba and Bytewax load.
        from .stream.dataflow import run_dataflow

        engine = build_engine(settings, more_branches=more_branches)
        feed = ReplayFeed(
            reading,
            settings[TickSettings],
            settings[ScoringSettings].window_ns,
            on_scored=lambda outcome, ticks: progress("Scoring", outcome.tick, ticks),
        )
        run_dataflow(engine, feed)
    used = engine_settings(settings) | settings.of(TickSettings, ReadSettings)
    facts = {"filtered": reading.filtered, "ticks": feed.last.tick, "mapping": reading.log.mapping}
    return Result.of(feed.last, feed.alerts, reading.rejects, used, **facts), engine


class Reading:
    """A source's events, read ahead. What was left out is kept for the result."""

    log: Log

    def __init__(self, source: Any, settings: Settings, progress: Progress = no_progress) -> None:
        self._source, self._settings, self._progress = source, settings, progress
        self.rejects: list[pl.DataFrame] = []
        self.filtered = 0
        self._chunks = ReadAhead[Chunk](self._open)

    def __iter__(self) -> Iterator[Events]:
        read_bytes = 0
        for chunk in self._chunks:
            if chunk.rejects is not None:
                self.rejects.append(chunk.rejects)
            self.filtered += chunk.filtered
            read_bytes += chunk.read_bytes
            self._progress("Reading", read_bytes, self.log.total_bytes)
            yield chunk.events

    def close(self) -> None:
        self._chunks.close()

    def _open(self) -> Log:
        settings = self._settings
        self.log = open_log(
            self._source, settings[ReadSettings], ratings=needs_ratings(settings), now_ns=time.time_ns()
        )
        return self.log
