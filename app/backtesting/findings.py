"""Puts the sections of backtest.json together."""

from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import Any

import polars as pl

from ..operators.units import rfc3339
from ..output.console import Progress
from ..pages.spans import span_in_words
from . import forecasts, history, picks, population, rivals, robustness, verdicts
from .settings import BacktestSettings
from .study import Section, Study, TooLittle

_LEADERS = 15
_THREADS = 2  # the false alerts take about as long as all the rest


def findings_of(study: Study, settings: BacktestSettings, progress: Progress) -> dict[str, Any]:
    """A section that the log cannot support holds only `missing`, a sentence saying why."""
    early = picks.EarlyLinks(study)
    work: dict[str, Callable[[], Section]] = {
        "false_alerts": lambda: robustness.false_alerts(study, settings.shuffles, progress),
        "population": lambda: population.shuffle_test(study),
        "stability": lambda: robustness.stability(study),
        "zipf": lambda: population.zipf(study),
        "surprisal_by_degree": lambda: population.surprisal_by_degree(study),
        "leading_user": lambda: history.leading_user(study),
        "over_time": lambda: history.over_time(study),
        "picks": lambda: picks.later_picks(study, early),
        "young_items": lambda: picks.young_items(study),
        "rankings": lambda: rivals.rankings(study, early),
        "forecasts": lambda: forecasts.grade_forecasts(study),
    }
    # Ctrl-C would wait for the running sections with an executor, and in any wait without a timeout.
    with ThreadPool(_THREADS) as pool:
        jobs = {name: pool.apply_async(_attempt, [section]) for name, section in work.items()}
        while waiting := [job for job in jobs.values() if not job.ready()]:
            progress("Testing", len(jobs) - len(waiting), len(jobs))
            waiting[0].wait(0.1)
    found = {name: job.get() for name, job in jobs.items()}

    horizon_s = study.horizon_ns / 1e9
    return {
        "horizon_s": horizon_s,
        "first": rfc3339(study.index.time_ns[0]),
        "last": rfc3339(study.index.time_ns[-1]),
        "verdicts": {
            "discoverers": verdicts.discoverers(found["population"]),
            "picks": verdicts.picks(found["picks"], span_in_words(horizon_s)),
            "forecasts": verdicts.forecasts(found["forecasts"]),
        },
        "summary": study.summary,
        "leaders": study.users.head(_LEADERS).filter(pl.col("discoveries") > 0).to_dicts(),
        **found,
    }


def _attempt(section: Callable[[], Section]) -> Section:
    try:
        return section()
    except TooLittle as lack:
        return {"missing": str(lack)}
