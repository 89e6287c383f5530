"""Finds ids by a part of their text. Ids are only ever added, so this may run while a tick does."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ..state.ids.interner import Interner
from ..state.native.arrays import Array

_BLOCK = 1 << 16
_ENOUGH = 10_000  # matches in one shard, after which its newer ids are not looked at


def search(text: str, shards: Iterable[tuple[Interner, Array]], limit: int) -> list[tuple[str, int]]:
    """Takes each shard's ids with their link counts. Gives an exact match, then the ids with most links."""
    pattern, matches = f"(?i){pl.escape_regex(text)}", {}
    for names, links in shards:
        exact, known = names.number(text), min(len(names), len(links))
        found = _matching(pattern, names, known)
        best = found[np.argsort(-links[found].astype(np.int64), kind="stable")[:limit]]
        for number in [*best.tolist(), *([exact] if exact is not None and exact < known else [])]:
            if links[number]:
                matches[names.text(number)] = int(links[number])
    return sorted(matches.items(), key=lambda match: (match[0] != text, -match[1], match[0]))[:limit]


def _matching(pattern: str, names: Interner, known: int) -> Array:
    found = np.empty(0, np.int64)
    for first in range(0, known, _BLOCK):
        numbers = np.arange(first, min(first + _BLOCK, known))
        ids = names.texts(numbers).to_series()
        found = np.append(found, numbers[ids.str.contains(pattern).to_numpy()])
        if len(found) >= _ENOUGH:
            break
    return found
