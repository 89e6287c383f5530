"""What a person can check of a user's scores, as plain JSON values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...state.growth.grades import Grades
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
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
    if not (grades and any(len(part.time_ns) for part in parts)):
        return {"best": [], "worst": [], "misses": 0}
    items, time_ns, place, growth, category = parts[0] if len(parts) == 1 else _joined(parts)
    rows, usual, gain = grades.of(time_ns, place, growth, category)
    (missed,) = (growth[rows] < usual).nonzero()
    best, worst = _least((gain > 0).nonzero()[0], -gain, _BEST_LINKS), _least(missed, gain, _WORST_LINKS)
    own = np.concatenate([best, worst])
    links = rows[own]
    weights = [*(-gain[best]).tolist(), *gain[worst].tolist()]
    columns = (x.tolist() for x in (place[links], time_ns[links], growth[links], usual[own]))
    found = list(zip(weights, items.take(links).to_list(), *columns, strict=True))
    return {
        "best": [_graded_link(*each[1:]) for each in sorted(found[: len(best)])[:_BEST_LINKS]],
        "worst": [_graded_link(*each[1:]) for each in sorted(found[len(best) :])[:_WORST_LINKS]],
        "misses": len(missed),
    }


def _least(rows: Array, values: Array, most: int) -> Array:
    """The `most` of these rows that have the least values, and all that tie with them."""
    if len(rows) <= most:
        return rows
    own = values[rows]
    least: Array = rows[own <= np.partition(own, most - 1)[most - 1]]
    return least


def _graded_link(item: str, place: int, time_ns: int, growth: int, usual: float) -> dict[str, Any]:
    timestamp = rfc3339(time_ns)
    return {"item": item, "place": place, "timestamp": timestamp, "growth": growth, "usual_growth": round(usual, 2)}


def _joined(parts: Sequence[EarlyRecord]) -> EarlyRecord:
    items, *numbers, categories = zip(*parts, strict=True)
    time_ns, place, growth = map(np.concatenate, numbers)
    return EarlyRecord(Texts.join(items), time_ns, place, growth, Texts.join(categories))
