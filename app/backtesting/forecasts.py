"""Grades rising-item forecasts beside simpler ways to rank the same items."""

import numpy as np
import polars as pl

from ..state.ids.texts import Texts
from ..state.native.arrays import Array
from ..state.rising.peers import TOP_SHARE
from .intervals import GROUPS, SHARES, jackknife, proportion
from .study import Section, Study, TooLittle

COHORTS = 5
LEAST_ITEMS = 200

_DEPTHS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
_PROBABILITY_EDGES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
_LEAST_IN_BIN = 10
_LEADS = 20


def grade_forecasts(study: Study) -> Section:
    """Grades the forecasts of the later half of the log, in cohorts by time. A hit is in its cohort's top tenth."""
    half_ns = int(study.times_at(np.array(0.5)))
    graded = study.forecasts.filter(pl.col("time_ns") >= half_ns, pl.col("gained").is_not_null()).sort(
        "time_ns", "item"
    )
    if len(graded) < LEAST_ITEMS:
        raise TooLittle(
            f"Grading needs {LEAST_ITEMS} forecasts in the later half of the log, made a whole horizon before it ends, "
            f"and there are {len(graded):,}. A longer log or a shorter --horizon would give more."
        )
    slot = pl.int_range(pl.len()) * (COHORTS * GROUPS) // pl.len()
    graded = (
        graded.with_columns(cohort=slot // GROUPS, group=slot % GROUPS)
        .with_columns(bar=pl.col("gained").quantile(1 - TOP_SHARE, "lower").over("cohort").cast(pl.Int64))
        .with_columns(hit=pl.col("gained") > pl.col("bar"))
    )
    hit, cohort, group = (graded[name].to_numpy() for name in ("hit", "cohort", "group"))
    cohorts = [rows for number in range(COHORTS) if hit[rows := np.flatnonzero(cohort == number)].sum() > 1]
    if not cohorts:
        raise TooLittle("Too few items gained more links within the horizon than the rest did, to grade forecasts on.")

    def precisions(score: Array) -> Array:
        means: Array = np.mean([average_precisions(score[rows], hit[rows], group[rows]) for rows in cohorts], axis=0)
        return means

    # Speed can be told by the clock or in links of the whole log. The baseline is whichever does better here.
    speeds = [-graded[name].to_numpy().astype(float) for name in ("adoption_seconds", "adoption_links")]
    scores = {
        "forecast": graded["probability"].to_numpy(),
        "speed": max(speeds, key=lambda score: precisions(score)[0]),
        "record": graded["record"].to_numpy(),
        "surprisal": graded["surprisal"].to_numpy(),
    }
    precision = {name: precisions(score) for name, score in scores.items()}
    leads_s = np.linspace(0, study.horizon_ns / 1e9, _LEADS + 1)
    lead_s = _lead_seconds(study, graded.filter("hit"))
    methods = {}
    for name, score in scores.items():
        flagged = {depth: _flagged(score, cohort, depth) for depth in _DEPTHS}
        methods[name] = {
            "average_precision": jackknife(precision[name], most=1),
            "precision": [float(np.average(hit, weights=weights)) for weights in flagged.values()],
            "found_ahead": [float(np.mean(flagged[TOP_SHARE][hit] * (lead_s >= lead))) for lead in leads_s],
        }
    alerted = graded["alerted"].to_numpy()
    return {
        "items": len(graded),
        "hits": int(hit.sum()),
        "over_speed": jackknife(precision["forecast"] / precision["speed"]),
        "methods": methods,
        "depths": list(_DEPTHS),
        "leads_s": leads_s.tolist(),
        "median_lead_s": float(np.median(lead_s)),
        "calibration": _calibration(scores["forecast"], hit),
        "alerts": int(alerted.sum()),
        "alert_precision": proportion(int(hit[alerted].sum()), int(alerted.sum())) if alerted.any() else None,
    }


def average_precisions(score: Array, hit: Array, group: Array) -> Array:
    """The average precision at each row of `SHARES`. Items of equal score are taken together."""
    levels = np.unique(-score[hit])
    cell = np.searchsorted(levels, -score) * GROUPS + group

    def by_level(cells: Array) -> Array:
        counts: Array = np.bincount(cells, minlength=(len(levels) + 1) * GROUPS).reshape(-1, GROUPS)[:-1] @ SHARES.T
        return counts

    hits, taken = by_level(cell[hit]), by_level(cell).cumsum(axis=0)
    precisions: Array = (hits * hits.cumsum(axis=0) / np.maximum(taken, 1)).sum(axis=0) / np.maximum(
        hits.sum(axis=0), 1
    )
    return precisions


def _flagged(score: Array, cohort: Array, depth: float) -> Array:
    """How far each item is within this top share of its cohort. Those tied at the edge share the places left."""
    flagged = np.zeros(len(score))
    for rows in np.split(np.arange(len(score)), np.searchsorted(cohort, range(1, COHORTS))):
        places = max(1, round(depth * len(rows)))
        edge = np.partition(score[rows], -places)[-places]
        above, tied = score[rows] > edge, score[rows] == edge
        flagged[rows] = above + tied * (places - above.sum()) / tied.sum()
    return flagged


def _lead_seconds(study: Study, hits: pl.DataFrame) -> Array:
    """How long after its forecast each hit passed the bar, which is when counting links would have found it."""
    index, made_ns = study.index, hits["time_ns"].to_numpy()
    items = index.items.find(Texts.from_series(hits["item"]))
    passing = index.link_at(items, index.degree_at(items, made_ns) + hits["bar"].to_numpy() + 1)
    seconds: Array = (index.time_ns[passing] - made_ns) / 1e9
    return seconds


def _calibration(probability: Array, hit: Array) -> list[Section]:
    bins = np.digitize(probability, _PROBABILITY_EDGES)
    return [
        {
            "items": count,
            "forecast": float(probability[rows].mean()),
            "hit_rate": proportion(int(hit[rows].sum()), count),
        }
        for number in np.unique(bins)
        if (count := int((rows := bins == number).sum())) >= _LEAST_IN_BIN
    ]
