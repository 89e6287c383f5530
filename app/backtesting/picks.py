"""Do the items that high-scoring users take next grow more? Users are always judged by what was known before."""

from itertools import pairwise

import numpy as np

from ..state.ids.texts import Texts
from ..state.links.events import pair_keys
from ..state.native.arrays import Array
from .intervals import GROUPS, SHARES, jackknife, mean
from .study import Section, Study, TooLittle

LEAST_ITEMS = 20
HIGH_SURPRISAL = 10
"""The paper's line between low and high."""

_CAP = 0.99
_MOST_PERIODS = 50
_LEAST_PEERS = 100  # early links of one place in one period, on average
_AGES = 10  # steps across the horizon at which young items are measured


class EarlyLinks:
    """The early links that have a whole horizon after them, and what their items gained in it."""

    def __init__(self, study: Study) -> None:
        index, places = study.index, study.scoring.early_count
        links = np.flatnonzero(study.early[: index.links_until(study.matured_ns)])
        self.user, self.item, self.time_ns = index.user[links], index.item[links], index.time_ns[links]
        later = index.degree_at(self.item, self.time_ns + study.horizon_ns)
        gained = later - index.degree_at(self.item, self.time_ns)
        # Uncapped, a mean hangs on whether a few huge items are in the sample, and no interval can be trusted.
        self.most_gain = max(1, int(np.quantile(gained, _CAP))) if len(links) else 1
        self._gained = np.minimum(gained, self.most_gain)

        periods = int(np.clip(len(links) // (places * _LEAST_PEERS), 1, _MOST_PERIODS))
        self._strata = periods * places
        stratum = np.arange(len(links)) * periods // max(len(links), 1) * places + index.place[links] - 1
        # An item's links share their fate, so the jackknife leaves them out together.
        self._cell = stratum * GROUPS + self.item % GROUPS
        self._all = self._sums(slice(None))

    def growth(self, chosen: Array) -> Section:
        """What the chosen links' items gained, over what others' did from the same place and period."""
        items = len(np.unique(self.item[chosen]))
        own_count, own_gain = self._sums(chosen)
        count, gain = self._all[0] - own_count, self._all[1] - own_gain
        expected = (own_count * gain / np.maximum(count, 1)).sum(axis=0)
        observed = (own_gain * (count > 0)).sum(axis=0)
        ratio = jackknife(observed / expected) if items >= LEAST_ITEMS and expected.all() else None
        compared = max((own_count * (count > 0))[:, 0].sum(), 1)
        return {
            "links": int(np.count_nonzero(chosen)),
            "items": items,
            "users": len(np.unique(self.user[chosen])),
            "gained": float(observed[0] / compared),
            "others_gained": float(expected[0] / compared),
            "ratio": ratio,
        }

    def _sums(self, rows: Array | slice) -> tuple[Array, Array]:
        """Links and their gains, by stratum and by row of `SHARES`."""
        count, gain = (
            np.bincount(self._cell[rows], weights, self._strata * GROUPS).reshape(-1, GROUPS) @ SHARES.T
            for weights in (None, self._gained[rows])
        )
        return count, gain


def later_picks(study: Study, early: EarlyLinks) -> Section:
    """The growth after the early links of users who were discoverers at the look before, and after pick alerts."""
    if not study.summary["discoveries"]:
        raise TooLittle("Nobody has a discovery, so there are no users to follow.")
    by_discoverer = np.zeros(len(early.user), np.bool_)
    for look, following in pairwise(study.looks):
        period = slice(*np.searchsorted(early.time_ns, [look.time_ns, following.time_ns], side="right"))
        by_discoverer[period] = (look.by_user(study.index) > look.totals.threshold)[early.user[period]]

    picks = [alert for alert in study.alerts if alert["kind"] == "pick"]
    users = study.index.users.find(Texts.of(pick["user"] for pick in picks))
    items = study.index.items.find(Texts.of(pick["item"] for pick in picks))
    alerted = np.isin(early.user, users)
    alerted[alerted] = np.isin(pair_keys(early.user[alerted], early.item[alerted]), pair_keys(users, items))
    return {
        "discoverers": early.growth(by_discoverer),
        "pick_alerts": early.growth(alerted),
        "most_gain": early.most_gain,
    }


def young_items(study: Study) -> Section:
    """The paper's experiment: the later degree of young items with one link, by their adopter's surprisal so far."""
    study.need_discoveries()
    index = study.index
    ages_ns = np.arange(_AGES + 1) * (study.horizon_ns // _AGES)
    degrees, surprisals = [np.empty((0, len(ages_ns)))], [np.empty(0)]
    for before, look in pairwise(study.looks):
        if look.time_ns <= study.matured_ns:
            young_since_ns = max(before.time_ns, look.time_ns - study.horizon_ns)
            recent = np.arange(index.links_until(young_since_ns), index.links_until(look.time_ns))
            firsts = recent[index.place[recent] == 1]
            lone = firsts[index.degree_at(index.item[firsts], look.time_ns) == 1]
            later = [index.degree_at(index.item[lone], look.time_ns + age_ns) for age_ns in ages_ns.tolist()]
            degrees.append(np.column_stack(later))
            surprisals.append(look.by_user(index)[index.user[lone]])
    degree, surprisal = np.concatenate(degrees), np.concatenate(surprisals)

    high = surprisal >= HIGH_SURPRISAL
    groups = {"zero": degree[surprisal == 0], "low": degree[(surprisal > 0) & ~high], "high": degree[high]}
    if sum(len(rows) >= LEAST_ITEMS for rows in groups.values()) < 2:
        raise TooLittle(
            f"The experiment needs {LEAST_ITEMS} young items with one link, a whole horizon before the log ends, from "
            f"each of two groups of users. Users with a discovery took {np.count_nonzero(surprisal):,}."
        )
    return {
        "age_s": (ages_ns / 1e9).tolist(),
        "groups": {
            name: {"items": len(rows), "degree": [mean(at) for at in rows.T] if len(rows) >= LEAST_ITEMS else None}
            for name, rows in groups.items()
        },
    }
