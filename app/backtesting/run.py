"""A whole backtest: the replay, each section of backtest.json, and the report."""

import gc
import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from ..config import sections
from ..config.settings import Settings
from ..jobs.assembly import build_engine
from ..jobs.catalogs import read_catalog_of
from ..jobs.replay import play, result_of
from ..jobs.sources import Reading, cuts_of
from ..operators.catalog.catalog import Catalog
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.rising.branch import RisingBranch
from ..operators.rising.settings import RisingSettings
from ..operators.settings import ScoringSettings
from ..output.console import Progress, no_progress, say_when_compiling
from ..output.folder import Writer, check_output, write_output
from ..output.libraries import id_types_of
from ..output.notebook import summary_of
from ..output.result import Result
from ..output.settings import OutputSettings
from ..pages.report import render_report
from ..state.links.events import Events
from ..state.links.index import LinkIndex
from ..stream.formats.settings import ReadSettings
from ..stream.formats.times import FLOOR_NS, UNIT_NS
from ..stream.kafka.settings import KafkaSettings
from ..stream.runtime.settings import WorkerSettings
from .findings import findings_of
from .horizon import choose_horizon
from .past_lists import ListKeeper
from .reruns import Context, index_of, whole_log_scores
from .settings import BacktestSettings
from .study import Study
from .verdicts import Verdict

VERSION = 2
"""Of backtest.json."""


@dataclass(frozen=True)
class Backtest:
    replay: Result
    findings: dict[str, Any] = field(repr=False)
    """The content of backtest.json."""

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The answers on `discoverers`, `picks` and `forecasts`, and with awards those on perceptive users."""
        return dict(self.findings["verdicts"])

    def report(self) -> str:
        """The content of report.html."""
        return render_report(self.findings)

    def _repr_html_(self) -> str:
        return summary_of(self.replay, self.verdicts.values())

    def write(self, out: Path, users_format: str = "jsonl", more: Mapping[str, Writer] = {}) -> None:
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        files = {
            "backtest.json": lambda to: to.write_bytes(orjson.dumps(self.findings, option=options)),
            "report.html": lambda to: to.write_text(self.report(), encoding="utf-8"),
        }
        write_output(self.replay, out, users_format, {**files, **more})


def backtest(source: Any = None, out: str | os.PathLike[str] | None = None, **settings: Any) -> Backtest:
    """Test the signal on a log, also writing the output folder and its report if `out` is given.

    `source` and `settings` are as for `replay`. Forecasts are always on.
    """
    validated = Settings([*sections.REPLAY, BacktestSettings, OutputSettings], settings)
    if out is not None:
        check_output(Path(out))
    tested = run_backtest(source, validated)
    if out is not None:
        tested.write(Path(out), validated[OutputSettings].users_format)
    return replace(tested, replay=replace(tested.replay, id_types=id_types_of(source, validated[ReadSettings])))


def run_backtest(
    source: Any, settings: Settings, progress: Progress = no_progress, catalog: Catalog | None = None
) -> Backtest:
    """With the sections in `sections.REPLAY` and `BacktestSettings`. A `catalog` replaces the one that they name."""
    say_when_compiling()
    given_horizon = settings[RisingSettings].horizon
    with closing(Reading(source, settings, progress)) as reading:
        batches = list(reading)
    scoring, catalog = settings[ScoringSettings], read_catalog_of(settings) if catalog is None else catalog
    index, is_new = index_of(batches, scoring, catalog.copy())
    context = Context.of(batches, scoring, index, catalog)
    cuts = cuts_of(settings)
    cuts.see(index.time_ns)
    forecasting = {"rising": True, "horizon": given_horizon or choose_horizon(index)}
    replaying = Settings(sections.REPLAY, settings.of(*sections.REPLAY) | forecasting)
    engine = build_engine(replaying, catalog=catalog)
    keeper = ListKeeper(engine, len(cuts.times_ns())) if settings[WorkerSettings].processes == 1 else None
    feed = play(batches, engine, replaying, progress, on_outcome=keeper or (lambda outcome: None))
    result = result_of(feed, reading, replaying)

    (rising,) = (branch for branch in engine.branches if isinstance(branch, RisingBranch))
    summary, users = result.summary, result.users
    if scoring.window or scoring.retain:  # the tests are of the whole log, of which the replay has let a part go
        totals, whole = whole_log_scores(index, scoring)
        alerting = pl.col("user").is_in(users.filter("alerting")["user"].implode())
        summary, users = summary | totals, whole.with_columns(alerting=alerting)
    study = Study(
        index=index,
        is_new=is_new,
        context=context,
        scoring=scoring,
        horizon_ns=replaying[RisingSettings].horizon_ns,
        cuts_ns=cuts.times_ns(),
        replay=result,
        summary=summary,
        users=users,
        past_lists=keeper.lists if keeper else None,
        forecasts=rising.outcomes(),
    )
    perceptive = _perceptive(batches, settings, progress) if settings[PerceptiveSettings].enabled else {}
    del batches, engine, rising, keeper
    gc.collect()  # the dataflow holds its engine in a cycle, and the reruns need the memory
    heading = {
        "version": VERSION,
        "log": _name_of(source) or ", ".join(settings[KafkaSettings].topic),
        "horizon_chosen": given_horizon is None,
        "step_s": _step_seconds(settings[ReadSettings], index),
    }
    findings = heading | findings_of(study, settings[BacktestSettings], progress) | perceptive
    if perceptive:
        findings["verdicts"] |= perceptive["perceptive_details"].pop("verdicts", {})
    return Backtest(result, findings)


def _perceptive(batches: list[Events], settings: Settings, progress: Progress) -> dict[str, Any]:
    from ..perceptive.call import evaluate_batches

    details = evaluate_batches(batches, settings, progress)
    return {"perceptive": details.pop("perceptive"), "perceptive_details": details}


def _step_seconds(reading: ReadSettings, index: LinkIndex) -> float | None:
    """None if the times are dates."""
    unit = reading.time_unit
    are_steps = unit in ("m", "h", "d") or index.time_ns[len(index) // 2] < FLOOR_NS
    return UNIT_NS[unit] / 1e9 if unit and are_steps else None


def _name_of(source: Any) -> str | None:
    """Without its folders, since a report gets passed around."""
    paths = source if isinstance(source, list | tuple) else [source]
    if not paths or not isinstance(paths[0], str | os.PathLike) or paths[0] == "-":
        return None
    name = os.fsencode(Path(paths[0]).absolute().name).decode(errors="replace")
    return name if len(paths) == 1 else f"{name} and {len(paths) - 1:,} more"
