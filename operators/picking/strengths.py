"""What users are good at: how their graded links did in each category."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from ...state.growth.evidence import PRIOR_SITTINGS
from ...state.growth.grades import Grades
from ...state.growth.threshold import LEAST_SITTINGS
from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.sittings import number_sittings
from ..links.shard import EarlyRecord

Strengths: TypeAlias = dict[str, list[dict[str, Any]]]
"""By user, best first: `category`, `graded_links`, `outgrowth`, and whether that is `good`."""

_FIELDS = "category", "graded_links", "outgrowth", "good"
_STANDARD_ERRORS = 2


class Records(NamedTuple):
    """Reading them does not need the engine to be at rest."""

    links: Sequence[pl.DataFrame]
    """Tables of `early_links`."""
    grades: Grades | None

    def strengths(self) -> Strengths:
        """Leaves out the users who have no graded link in any category."""
        if not (self.links and self.grades) or not ((links := pl.concat(self.links))["category"] != "").any():
            return {}
        users = Interner()
        user, category = users.intern(Texts.from_series(links["user"])), Texts.from_series(links["category"])
        time_ns, place, degree = (links[name].to_numpy() for name in ("time_ns", "place", "degree"))
        by_number = _strengths(user, category, time_ns, place, degree - place, self.grades)
        return {users.text(number): own for number, own in by_number.items()}

    def good_at(self) -> dict[str, list[str]]:
        return {user: [row["category"] for row in rows if row["good"]] for user, rows in self.strengths().items()}


def strengths_of_one(parts: Sequence[EarlyRecord], grades: Grades | None) -> list[dict[str, Any]]:
    """One user's `Strengths`, from their graded links on each shard."""
    if not (parts and grades):
        return []
    time_ns, place, growth = map(np.concatenate, zip(*((x.time_ns, x.place, x.growth) for x in parts), strict=True))
    category = Texts.join([part.category for part in parts])
    return _strengths(np.zeros(len(place), np.uint32), category, time_ns, place, growth, grades).get(0, [])


def _strengths(
    user: Array, own: Texts, time_ns: Array, place: Array, growth: Array, grades: Grades
) -> dict[int, list[dict[str, Any]]]:
    """In NumPy, as this is part of a look-up, and a Polars query takes milliseconds however few its rows."""
    if not len(user):
        return {}
    categories = Interner()
    category, excess = categories.intern(own), grades.excess(time_ns, place, growth, own)
    names = categories.all_texts().to_list()
    order = np.lexsort((excess, time_ns, user))
    user, category, time_ns, excess = user[order], category[order], time_ns[order], excess[order]
    sitting = number_sittings(user, time_ns)[0].astype(np.int64)
    counts = ~np.isnan(excess) & np.array(list(map(bool, names)))[category]
    pairs, pair = np.unique((user.astype(np.int64) * len(names) + category)[counts], return_inverse=True)
    user, category = np.divmod(pairs, len(names))
    columns = _of_pairs(pair, sitting[counts], 1 / np.bincount(sitting)[sitting[counts]], excess[counts])
    rows = zip(user.tolist(), (names[number] for number in category.tolist()), *columns, strict=True)
    strengths: dict[int, list[dict[str, Any]]] = {}
    for number, *row in sorted(rows, key=lambda row: (not row[4], -row[3], row[1])):
        strengths.setdefault(number, []).append(dict(zip(_FIELDS, row, strict=True)))
    return strengths


def _of_pairs(pair: Array, sitting: Array, weight: Array, excess: Array) -> list[list[Any]]:
    """By pair of a user and a category, the `_FIELDS` after the first. Links count together by sitting."""
    _, first, group = np.unique(pair * (sitting.max(initial=0) + 1) + sitting, return_index=True, return_inverse=True)
    gains, of_group = np.bincount(group, weight * excess), pair[first]
    gain, error = np.bincount(of_group, gains), np.sqrt(np.bincount(of_group, gains**2))
    outgrowth = np.exp(gain / (np.bincount(pair, weight) + PRIOR_SITTINGS)).round(3)
    good = (np.bincount(of_group) >= LEAST_SITTINGS) & (gain > _STANDARD_ERRORS * error)
    return [column.tolist() for column in (np.bincount(pair), outgrowth, good)]
