"""Surprisal beside other ways to rank users."""

import numpy as np

from ..state.links.index import LinkIndex
from ..state.native.arrays import Array
from ..state.stats.rankings import hits, spear
from .picks import EarlyLinks
from .reruns import ScoresAt
from .study import Section, Study, TooLittle

TOP = 50


def leaders(index: LinkIndex, look: ScoresAt, top: int) -> dict[str, Array]:
    """The first users of each ranking, from the links up to a look."""
    scores = {
        "HITS": hits(index, look.time_ns),
        "SPEAR": spear(index, look.time_ns),
        "Degree": np.bincount(index.user[: index.links_until(look.time_ns)]),
    }
    ranked = {name: np.argsort(-score, kind="stable")[:top] for name, score in scores.items()}
    return {"Surprisal": look.users[:top]} | ranked


def rankings(study: Study, early: EarlyLinks) -> Section:
    """Each ranking's leaders halfway through the log, judged by their early links from then on."""
    study.need_discoveries()
    half = study.look_at(0.5)
    top = min(TOP, len(half.users), -(-half.totals.users // 20))  # at most a twentieth of the users
    later = early.time_ns > half.time_ns
    if not top or not later.any():
        raise TooLittle("This needs discoveries in the first half of the log, and more than a horizon in the second.")
    ranked = leaders(study.index, half, top)
    rows = [
        {"ranking": name, "shared_with_surprisal": int(np.isin(users, ranked["Surprisal"]).sum())}
        | early.growth(later & np.isin(early.user, users))
        for name, users in ranked.items()
    ]
    return {"top": top, "rows": rows}
