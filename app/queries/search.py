"""Finds ids, and items' names, by a part of their text. It may run while a tick does."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from ..operators.engine.questions import Questions, Shard
from ..state.ids.interner import Interner
from ..state.ids.texts import Texts
from ..state.native.arrays import Array

_BLOCK = 1 << 16
_ENOUGH = 10_000  # matches among one shard's ids, or among the names, after which the rest are not looked at
_IGNORED = r"[\p{Cf}\x{300}-\x{36f}]"  # characters that cannot be seen, and accents

_Role: TypeAlias = Literal["user", "item"]


def search(
    text: str, role: _Role, questions: Questions, limit: int, names: Iterable[pl.DataFrame] = ()
) -> list[tuple[str, int]]:
    """Gives an exact match, then the ids with most links. `names` are blocks with `item` and `name`."""

    def linked(ids: pl.Series, texts: pl.Series) -> pl.DataFrame:
        return _linked(ids, texts, np.sum(questions.ask(partial(_links_of, Texts.from_series(ids), role)), 0))

    part = _folded(pl.Series([text]))[0]
    part = part.strip() or part
    found = questions.ask(partial(_best_ids, text, part, role, limit))
    named = (block.filter(_hold(block["name"], part)) for block in (names if part else ()))
    found += _until_enough(linked(block["item"], block["name"]) for block in named if len(block))
    best = _best(found, text, limit)
    return list(zip(best["id"], best["links"], strict=True))


def _best_ids(text: str, part: str, role: _Role, limit: int, shard: Shard) -> pl.DataFrame:
    def linked(ids: pl.Series) -> pl.DataFrame:
        return _linked(ids, ids, _links_of(Texts.from_series(ids), role, shard))

    matching = (block.filter(_hold(block, part)) for block in (_blocks(role, shard) if part else ()))
    return _best([linked(pl.Series([text, text.strip()])), *_until_enough(map(linked, matching))], text, limit)


def _best(found: list[pl.DataFrame], text: str, limit: int) -> pl.DataFrame:
    """Each id once, with the text that matches best."""
    own, stripped = pl.col("text"), text.strip()
    closeness = own.is_in([text, stripped]).cast(pl.UInt8) + (own.str.to_lowercase() == stripped.lower())
    ranked = pl.concat(found).sort(closeness, "links", "id", descending=[True, True, False])
    return ranked.unique("id", keep="first", maintain_order=True).head(limit)


def _held(role: _Role, shard: Shard) -> tuple[Interner, Array]:
    """The shard's ids, and how many links each has."""
    if role == "user":
        return shard.users.remapper.names, shard.users.counts.links
    return shard.items.items, shard.items.adopters.degree


def _blocks(role: _Role, shard: Shard) -> Iterator[pl.Series]:
    ids, links = _held(role, shard)
    known = min(len(ids), len(links))
    for first in range(0, known, _BLOCK):
        yield ids.texts(np.arange(first, min(first + _BLOCK, known))).to_series()


def _links_of(ids: Texts, role: _Role, shard: Shard) -> Array:
    """0 for an id that is not the shard's."""
    known, links = _held(role, shard)
    numbers, counts = known.find(ids), np.zeros(len(ids), np.int64)
    counts[numbers < len(links)] = links[numbers[numbers < len(links)]]  # which leaves out MISSING too
    return counts


def _linked(ids: pl.Series, texts: pl.Series, links: Array) -> pl.DataFrame:
    """Those of these ids that have links, each with the text that it was found by."""
    return pl.DataFrame({"id": ids, "text": texts, "links": links}).filter(links > 0)


def _until_enough(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    count = 0
    for table in tables:
        yield table
        if (count := count + len(table)) >= _ENOUGH:
            return


def _hold(texts: pl.Series, part: str) -> pl.Series:
    """Whether each has this folded text in it. Folding is slow, and for ASCII it only changes the case."""
    found = texts.str.contains_any([part], ascii_case_insensitive=True)
    if len(others := (texts.str.len_bytes() != texts.str.len_chars()).arg_true()):
        found = found.scatter(others, _folded(texts.gather(others)).str.contains(part, literal=True))
    return found


def _folded(texts: pl.Series) -> pl.Series:
    """Through both cases, since only the way up makes `ß` into `SS`, and only the way down makes `ẞ` into `ß`."""
    return texts.str.normalize("NFKD").str.replace_all(_IGNORED, "").str.to_lowercase().str.to_uppercase()
