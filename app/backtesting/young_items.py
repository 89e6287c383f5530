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
    degrees, surprisals = [np.empty((len(ages_ns), 0), np.int32)], [np.empty(0)]
    for before, look in pairwise(study.looks):
        if look.time_ns <= study.matured_ns:
            young_since_ns = max(before.time_ns, look.time_ns - study.horizon_ns)
            recent = np.arange(index.links_until(young_since_ns), index.links_until(look.time_ns))
            firsts = recent[index.place[recent] == 1]
            lone = firsts[index.degree_at(index.item[firsts], look.time_ns) == 1]
            later = [index.degree_at(index.item[lone], look.time_ns + age_ns) for age_ns in ages_ns.tolist()]
            degrees.append(np.stack(later))
            surprisals.append(look.by_user(index)[index.user[lone]])
    degree, surprisal = np.hstack(degrees), np.concatenate(surprisals)

    high = surprisal >= HIGH_SURPRISAL
    groups = {"zero": surprisal == 0, "low": (surprisal > 0) & ~high, "high": high}
    sizes = {name: int(np.count_nonzero(members)) for name, members in groups.items()}
    if sum(size >= LEAST_ITEMS for size in sizes.values()) < 2:
        raise TooLittle(
            f"The experiment needs {LEAST_ITEMS} young items with one link, a whole horizon before the log ends, from "
            f"each of two groups of users. Users with a discovery took {np.count_nonzero(surprisal):,}."
        )
    return {
        "age_s": (ages_ns / 1e9).tolist(),
        "groups": {
            name: {"items": size, "degree": [mean(x[groups[name]]) for x in degree] if size >= LEAST_ITEMS else None}
            for name, size in sizes.items()
        },
    }
