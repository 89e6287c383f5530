"""What a live run would have sent, and how its picks did beside their peers and beside a plain trending list."""

import numpy as np

from ..operators.spans import span_in_words
from ..operators.units import counted, from_rfc3339, rfc3339
from ..state.growth.scales import PLACES
from ..state.ids.texts import Texts
from ..state.native.arrays import Array
from ..state.stats.sittings import number_sittings
from ..state.stats.trending import NO_ITEM, trending
from .horizon import span_ns
from .intervals import lift
from .peers import Peers
from .study import Section, Study, TooLittle

LEAST_ITEMS = 20

_TRENDING_WINDOWS = (1, 10, 100)  # a horizon is divided by these
_BEST_PICKS = 10


def sent(study: Study) -> Section:
    alerts = study.firing("discoverer")
    return {
        "alerts": len(alerts),
        "users": len({alert["user"] for alert in alerts}),
        "first_alert": alerts[0]["timestamp"] if alerts else None,
        "picks": len(study.firing("pick")),
        "span_s": span_ns(study.index) / 1e9,
    }


def sent_picks(study: Study) -> Section:
    """Each item counts once, at its first pick."""
    index, picks = study.index, study.firing("pick")
    if not picks:
        why = "no alerting user was early on an item afterwards" if study.firing("discoverer") else "nobody alerted"
        why = why if study.scoring.picks_per_day else "--picks-per-day is 0"
        raise TooLittle(f"A live run would have sent no picks, as {why}.")
    users = index.users.find(Texts.of(pick["user"] for pick in picks))
    items = index.items.find(Texts.of(pick["item"] for pick in picks))
    times_ns = np.array([from_rfc3339(pick["timestamp"]) for pick in picks])
    # An item whose links were all withdrawn later is not in the index, and nor is a user whose links were.
    rows = np.flatnonzero((times_ns <= study.matured_ns) & (items < len(index.items)))
    rows = rows[np.argsort(times_ns[rows], kind="stable")]
    rows = rows[first_of_each(items[rows])]
    if not len(rows):
        horizon = span_in_words(study.horizon_ns / 1e9)
        raise TooLittle(f"The log has {counted(len(picks), 'pick')}, and none has {horizon} after it to be judged on.")
    users, items, times_ns = users[rows], items[rows], times_ns[rows]
    most_links = max(min(study.summary["cutoff"], PLACES), study.scoring.early_count)
    return {
        "sent": followed(study, users, items, times_ns),
        "trending": trending_instead(study, study.peers, times_ns, most_links, repeats=False),
        "best": _best(study, users, items, times_ns),
    }


def first_of_each(items: Array) -> Array:
    return np.sort(np.unique(items, return_index=True)[1])


def followed(study: Study, users: Array, items: Array, times_ns: Array) -> Section:
    """The grade of these users' links, in time order."""
    sittings = number_sittings(np.unique(users, return_inverse=True)[1], times_ns).of_link
    return graded(study, study.peers, items, times_ns, sittings, users) | {"users": len(np.unique(users))}


def trending_instead(study: Study, peers: Peers, moments_ns: Array, most_links: int, repeats: bool) -> Section:
    """The grade of an item from the trending list for each moment. Its window is whichever does best in hindsight."""
    tries = []
    for window_ns in (study.horizon_ns // parts for parts in _TRENDING_WINDOWS):
        items = trending(study.index, moments_ns, window_ns, most_links, repeats)
        times_ns = moments_ns[items != NO_ITEM]
        grade = graded(study, peers, items[items != NO_ITEM], times_ns, times_ns)
        tries.append(grade | {"window_s": window_ns / 1e9})
    return max(tries, key=lambda grade: grade["hits"])


def graded(
    study: Study, peers: Peers, items: Array, times_ns: Array, sittings: Array, users: Array | None = None
) -> Section:
    """What came of naming these items at these times. Those with the same number in `sittings` were named together."""
    index, cutoff = study.index, study.summary["cutoff"]
    hit, chance = peers.grade(items, times_ns)
    degree, judged = index.degree_at(items, times_ns), chance > 0
    ratio = None
    if len(np.unique(items[judged])) >= LEAST_ITEMS:
        ratio = lift(hit[judged], chance[judged], *(x[judged] for x in (items, sittings, users) if x is not None))
    rose = (degree <= cutoff) & (index.degree[items] > cutoff)
    lead_ns = index.time_ns[index.link_at(items[rose], cutoff + 1)] - times_ns[rose]
    return {
        "named": len(items),
        "judged": int(judged.sum()),
        "hits": int(hit.sum()),
        "hits_by_chance": float(chance.sum()),
        "ratio": ratio,
        "median_links": float(np.median(degree)) if len(items) else None,
        "became_popular": int(rose.sum()),
        "median_lead_s": float(np.median(lead_ns)) / 1e9 if rose.any() else None,
    }


def _best(study: Study, users: Array, items: Array, times_ns: Array) -> list[Section]:
    index = study.index
    rows = np.flatnonzero(study.peers.grade(items, times_ns).hit & (users < len(index.users)))
    rows = rows[np.argsort(-index.degree[items[rows]], kind="stable")[:_BEST_PICKS]]
    columns = {
        "item": index.items.texts(items[rows]).to_list(),
        "user": index.users.texts(users[rows]).to_list(),
        "timestamp": map(rfc3339, times_ns[rows]),
        "links_then": index.degree_at(items[rows], times_ns[rows]).tolist(),
        "links": index.degree[items[rows]].tolist(),
    }
    return study.reruns.catalog.named(
        [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    )
