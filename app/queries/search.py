"""Finds ids by a part of their text. Ids are only ever added, so this may run while a tick does."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ..state.ids.interner import Interner
from ..state.native.arrays import Array

_BLOCK = 1 << 16
_ENOUGH = 10_000  # matches in one shard, after which its newer ids are not looked at
_IGNORED = r"[\p{Cf}\x{300}-\x{36f}]"  # characters that cannot be seen, and accents


def search(text: str, shards: Iterable[tuple[Interner, Array]], limit: int) -> list[tuple[str, int]]:
    """Takes each shard's ids with their link counts. Gives an exact match, then the ids with most links."""
    exact, matches = [text, text.strip()], {}
    part = _folded(pl.Series([text]))[0]
    part = part.strip() or part
    for names, links in shards:
        known = min(len(names), len(links))
        found = _matching(part, names, known)
        table = pl.DataFrame({"number": found, "links": links[found], "id": names.texts(found).to_series()})
        best = table.top_k(limit, by=["links", "id"], reverse=[False, True])["number"]
        for number in [*best, *map(names.number, exact)]:
            if number is not None and number < known and links[number]:
                matches[names.text(number)] = int(links[number])
    return sorted(matches.items(), key=lambda match: (match[0] not in exact, -match[1], match[0]))[:limit]


def _matching(part: str, names: Interner, known: int) -> Array:
    found = np.empty(0, np.int64)
    for first in range(0, known if part else 0, _BLOCK):
        numbers = np.arange(first, min(first + _BLOCK, known))
        found = np.append(found, numbers[_hold(names.texts(numbers).to_series(), part).to_numpy()])
        if len(found) >= _ENOUGH:
            break
    return found


def _hold(texts: pl.Series, part: str) -> pl.Series:
    """Whether each has this folded text in it. Folding is slow, and for ASCII it only changes the case."""
    found = texts.str.contains_any([part], ascii_case_insensitive=True)
    if len(others := texts.str.contains(r"[^\x00-\x7f]").arg_true()):
        found = found.scatter(others, _folded(texts.gather(others)).str.contains(part, literal=True))
    return found


def _folded(texts: pl.Series) -> pl.Series:
    """Through both cases, since only the way up makes `ß` into `SS`, and only the way down makes `ẞ` into `ß`."""
    return texts.str.normalize("NFKD").str.replace_all(_IGNORED, "").str.to_lowercase().str.to_uppercase()
