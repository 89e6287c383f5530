"""All users against chance: the paper's count of discoverers, and its two plots of surprisal."""

import math

import numpy as np
import polars as pl

from ..state.native.arrays import Array
from ..state.stats.bootstrap import Degrees, SampledBootstrap
from ..state.stats.shuffles import Hits, blocks_of
from ..state.stats.surprisal import surprisals
from .study import Section, Study

_DRAWS = 200
_ZIPF_RANKS = 200
_MOST_POINTS = 1500


def discoverers(study: Study) -> Section:
    """The users past the paper's threshold, in the log and when users are dealt again among links close in time."""
    study.need_discoveries()
    index, rng = study.index, study.rng()
    needed = _needed(index.activity, study.summary["p"], study.summary["threshold"])
    hits = Hits.of(index.user, study.discovery, blocks_of(index.time_ns))
    dealt = (np.bincount(hits.dealt(rng), minlength=len(needed)) for _ in range(_DRAWS))
    passing = np.array([np.count_nonzero(found >= needed) for found in dealt])
    low, high = np.quantile(passing, [0.025, 0.975], method="nearest").tolist()
    return {
        "discoverers": study.summary["discoverers"],
        "discoverers_in_shuffles": {"value": float(passing.mean()), "low": low, "high": high},
    }


def zipf(study: Study) -> Section:
    """The largest surprisals by rank, and the band that holds 95% of the bootstrap's draws."""
    study.need_discoveries()
    observed = study.looks[-1].surprisal[:_ZIPF_RANKS]
    degrees = Degrees.of(study.users["links"].to_numpy())
    bootstrap = SampledBootstrap(degrees, study.looks[-1].totals.p, ranks=len(observed), seed=study.scoring.seed)
    low, middle, high = np.quantile(bootstrap.top, [0.025, 0.5, 0.975], axis=0).tolist()
    return {
        "surprisal": observed.tolist(),
        "bootstrap": {"value": middle, "low": low, "high": high},
        "null_level": study.summary["null_level"],
    }


def surprisal_by_degree(study: Study) -> Section:
    """Each distinct pair of links and discoveries, with one of its users. A crowd below the threshold is thinned."""
    study.need_discoveries()
    pairs = (
        study.users.filter(pl.col("discoveries") > 0)
        .group_by("links", "discoveries", maintain_order=True)
        .agg(pl.col("user", "surprisal", "discoverer").first(), users=pl.len())
    )
    parts = pairs.partition_by("discoverer")
    shown = pl.concat(part.gather_every(math.ceil(len(part) / _MOST_POINTS)) for part in parts)
    return {"points": shown.to_dicts(), "bound_per_link": -math.log(study.looks[-1].totals.p)}


def _needed(links: Array, p: float, threshold: float) -> Array:
    """For each user, the fewest discoveries that pass the threshold; more than their links if none would."""
    degree, of_user = np.unique(links, return_inverse=True)
    needed = np.ceil(degree * p).astype(np.int64)
    while (short := (needed <= degree) & (surprisals(degree, np.minimum(needed, degree), p) <= threshold)).any():
        needed += short
    by_user: Array = needed[of_user]
    return by_user
