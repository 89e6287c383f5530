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
        (own,) = chosen.nonzero()
        if len(own) > most:
            weight = sign * gain[own]
            own = own[weight >= np.partition(weight, -most)[-most]]  # with all that tie
        links = rows[own]
        columns = (x.tolist() for x in (place[links], time_ns[links], growth[links], usual[own]))
        ranked = sorted(zip((-sign * gain[own]).tolist(), items.take(links).to_list(), *columns, strict=True))
        return [
            {"item": item, "place": nth, "timestamp": rfc3339(at_ns), "growth": grew, "usual_growth": round(mean, 2)}
            for _, item, nth, at_ns, grew, mean in ranked[:most]
        ]

    missed = growth[rows] < usual
    return {
        "best": leading(+1, gain > 0, _BEST_LINKS),
        "worst": leading(-1, missed, _WORST_LINKS),
        "misses": int(missed.sum()),
    }
