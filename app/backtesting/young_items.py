"""The paper's experiment: the later degree of young items with one link, by their adopter's surprisal so far."""

from itertools import pairwise

import numpy as np

from .intervals import mean
from .picks import LEAST_ITEMS
from .study import Section, Study, TooLittle

HIGH_SURPRISAL = 10
"""The paper's line between low and high."""

_AGES = 10  # steps across the horizon at which young items are measured


def young_items(study: Study) -> Section:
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
