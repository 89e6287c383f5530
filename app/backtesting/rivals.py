"""Growth evidence and surprisal beside other ways to rank users."""

import numpy as np

from ..state.links.index import LinkIndex
from ..state.native.arrays import Array
from ..state.stats.rankings import hits, spear
from .looks import ScoresAt
from .picks import first_of_each, followed
from .study import Section, Study, TooLittle

TOP = 50


def leaders(index: LinkIndex, look: ScoresAt, top: int) -> dict[str, Array]:
    """The first users of the paper's rankings, from the links up to a look."""
    scores = {
        "HITS": hits(index, look.time_ns),
        "SPEAR": spear(index, look.time_ns),
        "Degree": np.bincount(index.user[: index.links_until(look.time_ns)]),
    }
    ranked = {name: np.argsort(-score, kind="stable")[:top] for name, score in scores.items()}
    return {"Surprisal": look.users[:top]} | ranked


def rankings(study: Study) -> Section:
    """Each ranking's leaders halfway through the log, judged by their early links from then on."""
    half = study.look_at(0.5)
    top = min(TOP, -(-half.totals.users // 20))  # at most a twentieth of the users
    by_growth = study.reruns.by_growth_evidence(half.time_ns)[:top]
    ranked = {"Growth evidence": by_growth} | leaders(study.index, half, top)
    rows = [
        {"ranking": name, "leaders": len(users)} | followed_after(study, users, half.time_ns)
        for name, users in ranked.items()
    ]
    if not any(row["ratio"] for row in rows):
        raise TooLittle("No ranking's leaders were early on enough items in the second half of the log to be judged.")
    return {"top": top, "rows": rows}


def followed_after(study: Study, users: Array, time_ns: int) -> Section:
    index, links = study.index, study.matured_links
    links = links[np.searchsorted(links, index.links_until(time_ns)) :]
    is_followed = np.zeros(len(index.users), np.bool_)
    is_followed[users] = True
    links = links[is_followed[index.user[links]]]
    links = links[study.early[links]]
    links = links[first_of_each(index.item[links])]
    return followed(study, index.user[links], index.item[links], index.time_ns[links])
