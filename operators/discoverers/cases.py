"""What a person can check of a user's scores, as plain JSON values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...state.growth.grades import Grades
from ...state.ids.texts import Texts
from ..engine.ticks import Totals
from ..links.shard import EarlyRecord, Find
from ..units import rfc3339

MOST_EVIDENCE_ITEMS = 100
_BEST_LINKS, _WORST_LINKS = 10, 5


def evidence_of(row: Mapping[str, Any], finds: list[Find], totals: Totals, most: int | None) -> dict[str, Any]:
    """Of the discoveries behind a row of users.jsonl, naming the `most` largest items among `finds`."""
    return {
        "expected_discoveries": row["links"] * totals.p,
        "early_links": row["early_links"],
        "misses": row["early_links"] - row["discoveries"],
        "hit_rate": row["discoveries"] / max(row["early_links"], 1),
        "hit_rate_of_everyone": totals.hit_rate,
        "last_discovery": rfc3339(max(find.time_ns for find in finds)) if finds else None,
        "items": [
            {"item": find.item, "place": find.place, "degree": find.degree, "timestamp": rfc3339(find.time_ns)}
            for find in sorted(finds, key=lambda find: (-find.degree, find.item))[:most]
        ],
    }


def growth_case(parts: Sequence[EarlyRecord], grades: Grades | None) -> dict[str, Any]:
    """The links that counted most for a user and against them, from their early links on each shard."""
    if not (parts and grades):
        return {"best": [], "worst": [], "misses": 0}
    time_ns, place, growth = map(np.concatenate, zip(*(part[1:-1] for part in parts), strict=True))
    order, category = np.argsort(time_ns), Texts.join([part.category for part in parts])
    graded, usual, gain = grades.of(time_ns[order], place[order], growth[order], category.take(order))
    rows, items = order[graded], Texts.join([part.item for part in parts])

    def leading(sign: int, chosen: Any, most: int) -> list[dict[str, Any]]:
        own = np.flatnonzero(chosen)
        own = own[sign * gain[own] >= np.sort(sign * gain[own])[-most:].min(initial=np.inf)]  # with all that tie
        keys = (-sign * gain[own]).tolist(), items.take(rows[own]).to_list(), own.tolist()
        return [
            {
                "item": item,
                "place": int(place[rows[link]]),
                "timestamp": rfc3339(time_ns[rows[link]]),
                "growth": int(growth[rows[link]]),
                "usual_growth": round(float(usual[link]), 2),
            }
            for _, item, link in sorted(zip(*keys, strict=True))[:most]
        ]

    missed = growth[rows] < usual
    return {
        "best": leading(+1, gain > 0, _BEST_LINKS),
        "worst": leading(-1, missed, _WORST_LINKS),
        "misses": int(missed.sum()),
    }
