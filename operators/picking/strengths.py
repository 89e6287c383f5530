"""What users are good at: how their graded links did in each category."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from ...state.growth.evidence import PRIOR_SITTINGS
from ...state.growth.grades import Grades
from ...state.growth.peers import SITTING_GAP_NS
from ...state.growth.threshold import LEAST_SITTINGS
from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.native.arrays import Array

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
        # In NumPy, as this is part of a look-up, and a Polars query takes milliseconds however few its rows.
        users, categories, own = Interner(), Interner(), Texts.from_series(links["category"])
        user, category = users.intern(Texts.from_series(links["user"])), categories.intern(own)
        time_ns, place, degree = (links[name].to_numpy() for name in ("time_ns", "place", "degree"))
        excess = self.grades.excess(time_ns, place, degree - place, own)
        order = np.lexsort((excess, time_ns, user))
        user, category, time_ns, excess = user[order], category[order], time_ns[order], excess[order]
        sitting = np.cumsum(np.append(False, (user[1:] != user[:-1]) | (np.diff(time_ns) > SITTING_GAP_NS)))
        counts = ~np.isnan(excess) & (links["category"] != "").to_numpy()[order]
        pairs, pair = np.unique((user.astype(np.int64) * len(categories) + category)[counts], return_inverse=True)
        user, category = np.divmod(pairs, len(categories))
        columns = _of_pairs(pair, sitting[counts], 1 / np.bincount(sitting)[sitting[counts]], excess[counts])
        rows = zip(users.texts(user).to_list(), categories.texts(category).to_list(), *columns, strict=True)
        strengths: Strengths = {}
        for name, *row in sorted(rows, key=lambda row: (not row[4], -row[3], row[1])):
            strengths.setdefault(name, []).append(dict(zip(_FIELDS, row, strict=True)))
        return strengths

    def good_at(self) -> dict[str, list[str]]:
        return {user: [row["category"] for row in rows if row["good"]] for user, rows in self.strengths().items()}


def _of_pairs(pair: Array, sitting: Array, weight: Array, excess: Array) -> list[list[Any]]:
    """By pair of a user and a category, the `_FIELDS` after the first. Links count together by sitting."""
    _, first, group = np.unique(pair * (sitting.max(initial=0) + 1) + sitting, return_index=True, return_inverse=True)
    gains, of_group = np.bincount(group, weight * excess), pair[first]
    gain, error = np.bincount(of_group, gains), np.sqrt(np.bincount(of_group, gains**2))
    outgrowth = np.exp(gain / (np.bincount(pair, weight) + PRIOR_SITTINGS)).round(3)
    good = (np.bincount(of_group) >= LEAST_SITTINGS) & (gain > _STANDARD_ERRORS * error)
    return [column.tolist() for column in (np.bincount(pair), outgrowth, good)]
