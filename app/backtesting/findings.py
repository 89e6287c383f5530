"""Puts the sections of backtest.json together."""

from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from pathlib import PurePath
from typing import Any

from ..operators.spans import span_in_words
from ..operators.units import counted, rfc3339
from ..output.console import Progress
from . import forecasts, history, picking_now, picks, population, rivals, robustness, skill, verdicts, young_items
from .settings import BacktestSettings
from .study import Section, Study, TooLittle

_FILES = ("awards", "catalog")
_THREADS = 2  # the false alerts take about as long as all the rest


def findings_of(study: Study, settings: BacktestSettings, progress: Progress) -> dict[str, Any]:
    """A section that the log cannot support holds only `missing`, a sentence saying why."""
    work: dict[str, Callable[[], Section]] = {
        "false_alerts": lambda: robustness.false_alerts(study, settings.shuffles, progress),
        "skill": lambda: skill.sitting_test(study),
        "sent": lambda: picks.sent(study),
        "picks": lambda: picks.sent_picks(study),
        "picking_now": lambda: picking_now.grade_lists(study),
        "leaders": lambda: history.leaders(study),
        "population": lambda: population.discoverers(study),
        "stability": lambda: robustness.stability(study),
        "zipf": lambda: population.zipf(study),
        "surprisal_by_degree": lambda: population.surprisal_by_degree(study),
        "leading_user": lambda: history.leading_user(study),
        "over_time": lambda: history.over_time(study),
        "young_items": lambda: young_items.young_items(study),
        "rankings": lambda: rivals.rankings(study),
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
        "headline": verdicts.headline(found["sent"], found["picks"], found["picking_now"]),
        "verdicts": {
            "discoverers": verdicts.discoverers(found["skill"], found["sent"]),
            "picks": verdicts.picks(found["picks"], span_in_words(horizon_s)),
            "forecasts": verdicts.forecasts(found["forecasts"]),
        },
        "summary": _fit_to_pass_on(study.summary),
        **found,
    }


def _fit_to_pass_on(summary: dict[str, Any]) -> dict[str, Any]:
    """Without the folders of files, the ids that were ignored, or a query, which may hold either."""
    settings = dict(summary["settings"])
    settings |= {name: PurePath(settings[name]).name for name in _FILES if settings.get(name)}
    settings |= {name: counted(len(settings[name]), "id") for name in ("ignore_user", "ignore_item") if settings[name]}
    settings |= {"query": "not shown"} if settings.get("query") else {}
    return {name: fact for name, fact in summary.items() if name != "unmatched"} | {"settings": settings}


def _attempt(section: Callable[[], Section]) -> Section:
    try:
        return section()
    except TooLittle as lack:
        return {"missing": str(lack)}
