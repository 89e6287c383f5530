"""A whole backtest: the replay, each section of backtest.json, and the report."""

import gc
import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from ..config import sections
from ..config.settings import Settings
from ..jobs.catalogs import read_catalog_of
from ..jobs.sources import Reading, cuts_of
from ..operators.catalog.catalog import Catalog
from ..operators.engine.ticks import Mode, Tick
from ..operators.perceptive.settings import PerceptiveSettings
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
from ..state.native.arrays import Array
from ..stream.formats.settings import ReadSettings
from ..stream.formats.times import FLOOR_NS, UNIT_NS
from ..stream.kafka.settings import KafkaSettings
from ..stream.replay.loading import Loading
from .answers import Verdict
from .false_alerts import FalseAlerts
from .findings import findings_of
from .held_log import PART_ROWS, hold, index_of
from .horizon import choose_horizon
from .jobs import Jobs
from .replaying import replayed
from .reruns import Reruns
from .settings import BacktestSettings

VERSION = 2
"""Of backtest.json."""

_LARGE_LOG = 50_000_000  # links, past which only one engine runs at a time, to save memory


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
    scoring, cuts = settings[ScoringSettings], cuts_of(settings)
    with closing(Reading(source, settings, progress)) as reading:
        catalog = read_catalog_of(settings) if catalog is None else catalog
        log = hold(reading, cuts, catalog)
    index = index_of(log, scoring)
    reruns, cuts_ns = Reruns(log, index, scoring, catalog), _cuts_ns(index, settings)
    perceptive = _perceptive(log, settings, progress) if settings[PerceptiveSettings].enabled else {}
    loading = Loading(iter([Tick(log, mode=Mode.LOAD)]), cuts)
    del log  # so that its memory is freed once the engine has loaded it

    given_horizon = settings[RisingSettings].horizon
    forecasting = {"rising": True, "horizon": given_horizon or choose_horizon(index)}
    replaying = Settings(sections.REPLAY, settings.of(*sections.REPLAY) | forecasting)
    false_alerts = FalseAlerts(reruns, cuts_ns, settings[BacktestSettings].shuffles)
    with closing(Jobs(at_once=1 if len(index) > _LARGE_LOG else 2)) as jobs:
        with jobs.turn:
            false_alerts.start(jobs)
            study = replayed(loading, reading, catalog, reruns, len(cuts_ns), replaying, progress)
            gc.collect()  # the dataflow holds its engine in a cycle, and the reruns need the memory
        tests = findings_of(study, false_alerts, jobs, progress)
    heading = {
        "version": VERSION,
        "log": _name_of(source) or ", ".join(settings[KafkaSettings].topic),
        "horizon_chosen": given_horizon is None,
        "step_s": _step_seconds(settings[ReadSettings], index),
    }
    findings = heading | tests | perceptive
    if perceptive:
        findings["verdicts"] |= perceptive["perceptive_details"].pop("verdicts", {})
    return Backtest(study.replay, findings)


def _cuts_ns(index: LinkIndex, settings: Settings) -> Array:
    """Where the ticks end in a replay of the links alone."""
    cuts = cuts_of(settings)
    for first in range(0, len(index), PART_ROWS):
        cuts.see(index.time_ns[first : first + PART_ROWS])
    return cuts.times_ns()


def _perceptive(log: Events, settings: Settings, progress: Progress) -> dict[str, Any]:
    from ..perceptive.call import evaluate_batches

    details = evaluate_batches([log], settings, progress)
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
