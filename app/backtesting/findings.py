"""Puts the sections of backtest.json together."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import Any

from ..operators.spans import span_in_words
from ..operators.units import counted, rfc3339
from ..output.console import Progress
from . import forecasts, history, picking_now, picks, population, rivals, skill, stability, verdicts, young_items
from .false_alerts import FalseAlerts
from .jobs import Jobs
from .study import Section, Study, TooLittle

_FILES = ("awards", "catalog")


def findings_of(study: Study, false_alerts: FalseAlerts, jobs: Jobs, progress: Progress) -> dict[str, Any]:
    """A section that the log cannot support holds only `missing`, a sentence saying why."""
    work: dict[str, Callable[[Study], Section]] = {
        "skill": skill.sitting_test,
        "rankings": rivals.rankings,  # these two take longest, so they start first
        "sent": picks.sent,
        "picks": picks.sent_picks,
        "picking_now": picking_now.grade_lists,
        "leaders": history.leaders,
        "population": population.discoverers,
        "stability": stability.stability,
        "zipf": population.zipf,
        "surprisal_by_degree": population.surprisal_by_degree,
        "leading_user": history.leading_user,
        "over_time": history.over_time,
        "young_items": young_items.young_items,
        "forecasts": forecasts.grade_forecasts,
    }
    results = {name: jobs.start(partial(_attempt, section, study)) for name, section in work.items()}
    jobs.finish(progress)
    found = {"false_alerts": _attempt(false_alerts.section, study)} | {name: x() for name, x in results.items()}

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


def _attempt(section: Callable[[Study], Section], study: Study) -> Section:
    try:
        return section(study)
    except TooLittle as lack:
        return {"missing": str(lack)}
