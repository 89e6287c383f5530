"""The stages of a backtest: the log is held and indexed, replayed beside its shuffles, and tested."""

import gc
from contextlib import closing
from typing import Any

from ..config import sections
from ..config.settings import Settings
from ..jobs.catalogs import read_catalog_of
from ..jobs.sources import Reading, cuts_of
from ..operators.catalog.catalog import Catalog
from ..operators.engine.ticks import Mode, Tick
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.rising.settings import RisingSettings
from ..operators.settings import ScoringSettings
from ..output.console import Progress
from ..output.result import Result
from ..state.links.events import Events
from ..state.links.index import PART_ROWS, LinkIndex
from ..state.native.arrays import Array
from ..stream.formats.settings import ReadSettings
from ..stream.formats.times import FLOOR_NS, UNIT_NS
from ..stream.replay.loading import Loading
from .false_alerts import FalseAlerts
from .findings import findings_of
from .held_log import hold, index_of
from .horizon import choose_horizon
from .jobs import Jobs
from .replaying import replayed
from .reruns import Reruns
from .settings import BacktestSettings

_LARGE_LOG = 50_000_000  # links, past which only one engine runs at a time, to save memory


def run_stages(
    reading: Reading, settings: Settings, catalog: Catalog | None, progress: Progress
) -> tuple[Result, dict[str, Any]]:
    """The replay, and what backtest.json says of the log."""
    scoring, cuts = settings[ScoringSettings], cuts_of(settings)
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
    if perceptive:
        tests["verdicts"] |= perceptive["perceptive_details"].pop("verdicts", {})
    times = {"horizon_chosen": given_horizon is None, "step_s": _step_seconds(settings[ReadSettings], index)}
    return study.replay, times | tests | perceptive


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
