"""Finds ids, and items' names, by a part of their text. It may run while a tick does."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from ..state.ids.interner import Interner
from ..state.ids.texts import Texts
from ..state.native.arrays import Array

_BLOCK = 1 << 16
_ENOUGH = 10_000  # matches among one shard's ids, or among the names, after which the rest are not looked at
_IGNORED = r"[\p{Cf}\x{300}-\x{36f}]"  # characters that cannot be seen, and accents

Shard: TypeAlias = tuple[Interner, Array]
"""Its ids, and how many links each has."""


def search(text: str, shards: Sequence[Shard], limit: int, names: Iterable[pl.DataFrame] = ()) -> list[tuple[str, int]]:
    """Gives an exact match, then the ids with most links. `names` are blocks with `item` and `name`."""
    exact, part = [text, text.strip()], _folded(pl.Series([text]))[0]
    part = part.strip() or part
    found = [_linked(pl.Series(exact), pl.Series(exact), shards)]
    for shard in shards if part else ():
        matching = (block.filter(_hold(block, part)) for block in _blocks(shard))
        found += _until_enough(_linked(ids, ids, [shard]) for ids in matching)
    named = (block.filter(_hold(block["name"], part)) for block in (names if part else ()))
    found += _until_enough(_linked(block["item"], block["name"], shards) for block in named)

    is_exact = pl.col("text").is_in(exact).cast(pl.UInt8) + (pl.col("text").str.to_lowercase() == exact[1].lower())
    matches = pl.concat(found).group_by("id").agg(pl.col("links").first(), is_exact=is_exact.max())
    best = matches.sort("is_exact", "links", "id", descending=[True, True, False]).head(limit)
    return list(zip(best["id"], best["links"], strict=True))


def _blocks(shard: Shard) -> Iterator[pl.Series]:
    ids, links = shard
    known = min(len(ids), len(links))
    for first in range(0, known, _BLOCK):
        yield ids.texts(np.arange(first, min(first + _BLOCK, known))).to_series()


def _until_enough(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    count = 0
    for table in tables:
        yield table
        if (count := count + len(table)) >= _ENOUGH:
            return


def _linked(ids: pl.Series, texts: pl.Series, shards: Sequence[Shard]) -> pl.DataFrame:
    """Those of these ids that have links, each with the text that it was found by."""
    wanted, counts = Texts.from_series(ids), np.zeros(len(ids), np.int64)
    for known, links in shards:
        numbers = known.find(wanted)
        counts[numbers < len(links)] += links[numbers[numbers < len(links)]]  # which leaves out MISSING too
    return pl.DataFrame({"id": ids, "text": texts, "links": counts}).filter(counts > 0)


def _hold(texts: pl.Series, part: str) -> pl.Series:
    """Whether each has this folded text in it. Folding is slow, and for ASCII it only changes the case."""
    found = texts.str.contains_any([part], ascii_case_insensitive=True)
    if len(others := (texts.str.len_bytes() != texts.str.len_chars()).arg_true()):
        found = found.scatter(others, _folded(texts.gather(others)).str.contains(part, literal=True))
    return found


def _folded(texts: pl.Series) -> pl.Series:
    """Through both cases, since only the way up makes `ß` into `SS`, and only the way down makes `ẞ` into `ß`."""
    return texts.str.normalize("NFKD").str.replace_all(_IGNORED, "").str.to_lowercase().str.to_uppercase()
