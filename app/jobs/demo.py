"""The demo: a simulated log, backtested, with its alerts checked against the users' true types."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from ..backtesting.console import print_verdicts
from ..backtesting.run import Backtest, run_backtest
from ..backtesting.settings import BacktestSettings
from ..config import sections
from ..config.settings import Settings
from ..http.settings import HttpSettings
from ..operators.catalog.catalog import Catalog
from ..output.console import print_table, say_when_compiling, showing_progress
from ..output.folder import check_output
from ..output.pick_printing import print_picks
from ..simulation.catalog import catalog_of
from ..simulation.run import Simulation, grow
from ..simulation.settings import GrowthSettings

# Longer than the default model, with fewer and busier users and quicker items, so that skill has time to show.
MODEL = GrowthSettings(
    users=1000, fitness_users=50, steps=8760, items_per_step=2, lifetime=120, min_activity=0.005, max_activity=0.04
)
HORIZON = "7d"

_SHUFFLES = 2
_SHOWN_ALERTS, _SHOWN_PICKS, _SHOWN_LISTED = 10, 5, 10


def simulated(seed: int) -> Simulation:
    say_when_compiling()
    return grow(msgspec.structs.replace(MODEL, seed=seed))


def run_live_demo(settings: Settings, seed: int) -> None:
    """`settings` say where to serve."""
    from .live_demo import play

    values = settings.of(HttpSettings) | {"rising": True, "horizon": HORIZON}
    log = simulated(seed).log
    play(log, catalog_of(log, seed), Settings([*sections.ENGINE, HttpSettings], values))


def run_demo(out: Path, seed: int) -> None:
    check_output(out)
    print(
        f"Simulating a year in which {MODEL.skilled} of {MODEL.users:,} users can tell a good item when they see one,"
        " and the rest follow the crowd.\nThe engine is not told who is who.\n",
        flush=True,
    )
    log, types = simulated(seed)
    items = catalog_of(log, seed)
    settings = Settings([*sections.REPLAY, BacktestSettings], {"horizon": HORIZON, "shuffles": _SHUFFLES})
    with showing_progress() as progress:
        tested = run_backtest(log, settings, progress, catalog=Catalog(items))
        skilled = set(types.filter("fitness_driven")["user"])
        truth = _truth(tested, skilled) | {"model": msgspec.to_builtins(MODEL) | {"seed": seed}}
        tested = replace(tested, findings=tested.findings | {"log": "a simulated year", "truth": truth})
        tables = {"log.csv": log, "log-types.csv": types, "catalog.csv": items}
        tested.write(out, more={name: table.write_csv for name, table in tables.items()})
    _print_alerts(tested, skilled)
    _print_picks(tested, log)
    print_verdicts(tested, out)
    print()
    summary = tested.replay.summary
    print_picks(tested.replay.extra["picking_now"], summary["picking_now"], summary["alerting"], _SHOWN_LISTED)


def _first_alerts(tested: Backtest) -> list[dict[str, Any]]:
    alerts = tested.replay.alert_records
    return [each for each in alerts if (each["kind"], each["status"], each["episode"]) == ("discoverer", "firing", 1)]


def _truth(tested: Backtest, skilled: set[str]) -> dict[str, Any]:
    groups = {
        "alerted": {alert["user"] for alert in _first_alerts(tested)},
        "discoverers": set(tested.replay.users.filter("discoverer")["user"]),
    }
    return {name: {"users": len(users), "skilled": len(users & skilled)} for name, users in groups.items()}


def _print_alerts(tested: Backtest, skilled: set[str]) -> None:
    alerted = tested.findings["truth"]["alerted"]
    print(
        f"Replayed {tested.replay.summary['links']:,} links. {alerted['users']} users raised a discoverer alert,"
        f" and {alerted['skilled']} of them truly have the skill. The first:"
    )
    rows = [
        [
            alert["timestamp"][:10],
            alert["user"],
            alert["basis"],
            f"{alert['links']:,}",
            f"{alert['growth_evidence']:.1f}",
            f"{alert['outgrowth']:.2f}",
            f"{alert['discoveries']:,}",
            f"{alert['surprisal']:.1f}",
            "skilled" if alert["user"] in skilled else "follows the crowd",
        ]
        for alert in _first_alerts(tested)[:_SHOWN_ALERTS]
    ]
    figures = ["links", "growth evidence", "outgrowth", "discoveries", "surprisal"]
    print_table(["alerted", "user", "basis", *figures, "in truth"], rows, range(3, 8))


def _print_picks(tested: Backtest, log: pl.DataFrame) -> None:
    picks = [alert for alert in tested.replay.alert_records if alert["kind"] == "pick"]
    first_picks = {pick["item"]: pick for pick in reversed(picks)}.values()
    degree = dict(log["item"].value_counts().iter_rows())
    print(f"They went on to make {len(picks):,} picks of items that were not popular yet. Those that grew most:")
    rows = [
        [
            pick["timestamp"][:10],
            pick["user"],
            pick["name"],
            str(pick["evidence"]["place"]),
            f"{degree[pick['item']]:,}",
        ]
        for pick in sorted(first_picks, key=lambda pick: -degree[pick["item"]])[:_SHOWN_PICKS]
    ]
    print_table(["picked", "user", "item", "adopter number", "links in the end"], rows, range(3, 5))
