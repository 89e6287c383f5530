"""Do some users choose better than others? The test deals users again among whole sittings, which share their luck."""

import numpy as np

from ..state.links.index import LinkIndex
from ..state.native.arrays import Array, frozen
from ..state.native.counting import count_up
from ..state.stats.shuffles import Hits, blocks_by_kind
from ..state.stats.sittings import Sittings, number_sittings
from .study import Section, Study, TooLittle

DRAWS = 999
LEAST_HITS = 20
LEAST_MOVED = 0.75
"""A shuffle is a fair test only if it hands at least this share of the hits to other users."""

# Sittings are dealt among those of about the same size, from users who are about as busy: a busy user cannot take the
# best items twice. A class of either spans this factor.
_SIZE_WIDTH, _ACTIVITY_WIDTH = 1.25, 4
_BLOCK = 20
_MOST_SITTINGS = 400_000


def sitting_test(study: Study) -> Section:
    """One test for each kind of evidence, on the items that the default rule takes as new."""
    index, on_new = study.index, study.is_new[study.index.item]
    matured, early = study.matured_links, np.flatnonzero(study.early & on_new)
    (hit, chance), found, place = study.peers.own, study.discovery[early], index.place[early]
    graded, every = on_new[matured], number_sittings(index.user, index.time_ns)
    rate_by_place = np.bincount(place, found) / np.maximum(np.bincount(place), 1)
    sittings = {
        "growth": _good_sittings(index, every, matured, hit & graded, chance * graded, _MOST_SITTINGS),
        "discoveries": _good_sittings(index, every, early, found, rate_by_place[place], len(index)),
    }
    enough = {name: hits for name, hits in sittings.items() if hits.counts.sum() >= LEAST_HITS}
    if not enough:
        raise TooLittle(
            f"The test needs {LEAST_HITS} sittings that were early on new items which then did well, and the log has "
            f"{max(hits.counts.sum() for hits in sittings.values())}."
        )
    moved = {name: hits.moved() for name, hits in enough.items()}
    p_values = {name: hits.p_value(DRAWS, study.rng()) for name, hits in enough.items() if moved[name] >= LEAST_MOVED}
    if not p_values:
        raise TooLittle(
            f"Too few users are active at once to tell skill from timing: a shuffle that keeps timing leaves "
            f"{1 - max(moved.values()):.0%} of the good sittings with the same user."
        )
    return {"p_value": min(1, len(p_values) * min(p_values.values())), "p_values": p_values, "shuffles": DRAWS}


def _good_sittings(index: LinkIndex, every: Sittings, links: Array, hit: Array, chance: Array, most: int) -> Hits:
    """A sitting is good if its links have more hits than chance gives. Past `most`, the busiest users' are taken."""
    of_link = every.of_link[links]
    expected, found = np.zeros(len(every.first_link)), np.zeros(len(every.first_link), np.int32)
    np.add.at(expected, of_link, chance)
    count_up(found, frozen(of_link[hit], np.uint32), 1)
    sittings = np.flatnonzero(expected > 0)
    activity = index.activity[index.user[every.first_link[sittings]]]
    if len(sittings) > most:
        busiest = activity >= np.partition(activity, -most)[-most]
        sittings, activity = sittings[busiest], activity[busiest]
    first_link = every.first_link[sittings]
    size_class = np.round(np.log(expected[sittings]) / np.log(_SIZE_WIDTH))
    kinds = 32 * size_class + np.floor(np.log(activity) / np.log(_ACTIVITY_WIDTH))
    order, bounds = blocks_by_kind(kinds, index.time_ns[first_link], _BLOCK)
    good = found[sittings] > _SIZE_WIDTH**size_class
    return Hits.of(index.user[first_link[order]], good[order], bounds)
