"""Puts the sections of backtest.json together."""

from collections.abc import Callable
from typing import Any

import polars as pl

from ..console import Progress
from ..operators.units import rfc3339
from . import forecasts, history, picks, population, rivals, robustness, verdicts
from .settings import BacktestSettings
from .study import Section, Study, TooLittle

_LEADERS = 15


def findings_of(study: Study, settings: BacktestSettings, progress: Progress) -> dict[str, Any]:
    """A section that the log cannot support holds only `missing`, a sentence saying why."""
    early = picks.EarlyLinks(study)
    work: dict[str, Callable[[], Section]] = {
        "population": lambda: population.shuffle_test(study),
        "zipf": lambda: population.zipf(study),
        "surprisal_by_degree": lambda: population.surprisal_by_degree(study),
        "leading_user": lambda: history.leading_user(study),
        "over_time": lambda: history.over_time(study),
        "picks": lambda: picks.later_picks(study, early),
        "young_items": lambda: picks.young_items(study),
        "rankings": lambda: rivals.rankings(study, early),
        "forecasts": lambda: forecasts.grade_forecasts(study),
        "stability": lambda: robustness.stability(study),
        "false_alerts": lambda: robustness.false_alerts(study, settings.shuffles, progress),
    }
    found: dict[str, Section] = {}
    for name, section in work.items():
        progress("Testing", len(found), len(work))
        try:
            found[name] = section()
        except TooLittle as lack:
            found[name] = {"missing": str(lack)}

    horizon = study.summary["settings"]["horizon"]
    return {
        "horizon": horizon,
        "first": rfc3339(study.ledger.time_ns[0]),
        "last": rfc3339(study.ledger.time_ns[-1]),
        "verdicts": {
            "discoverers": verdicts.discoverers(found["population"]),
            "picks": verdicts.picks(found["picks"], horizon),
            "forecasts": verdicts.forecasts(found["forecasts"]),
        },
        "summary": study.summary,
        "leaders": study.users.head(_LEADERS).filter(pl.col("discoveries") > 0).to_dicts(),
        **found,
    }
