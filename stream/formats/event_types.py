"""What a record's event type means: a link, the removal of one, or neither.

The meaning follows from the type's own text and the settings, never from other records, so it is the same in any
order, batch or process.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from . import limits
from .settings import ReadSettings


class Meaning(IntEnum):
    """Where a record has several type fields, the highest meaning holds."""

    LINK = 0
    LEFT_OUT = 1
    UNCLEAR = 2
    REMOVAL = 3


def _stem(word: str) -> str:
    """One spelling for like, likes and liked, or for star and starred."""
    word = re.sub("(ed|es|e|s)$", "", word.replace("favour", "favor")) or word
    return re.sub(r"(.)\1$", r"\1", word)


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(_stem, words.split()))


_REACTIONS = _stems(
    "like love heart star follow friend subscribe subscription favorite fav save bookmark pin watch vote upvote "
    "thumbsup react reaction rate rating share repost retweet reblog boost recommend endorse install"
)
_OPPOSITES = {_stem("dislike"): _stem("like"), _stem("downvote"): _stem("upvote"), "thumbsdown": "thumbsup"}
_REMOVING = _stems("remove removal delete deletion undo undone cancel cancellation revoke retract withdraw destroy")
_REFUND = _stem("refund")
_FILLERS = _stems("event action item record row link user add create to from a the")
_MAY_UNDO = r"(?i)un|dis|down|remov|delet|cancel|revok|retract|withdraw|destroy|refund"
_MOST_WORDS = 6  # more is a title or a sentence


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold()
    return [_stem(word) for word in re.sub(r"\b(un|dis|up|down|thumbs) (?=\w)", r"\1", spaced).split()]


@lru_cache(4096)
def meaning_of(name: str, settings: ReadSettings) -> Meaning:
    if name in settings.event_types:
        return Meaning.LINK
    if name.casefold() in map(str.casefold, settings.remove_types):
        return Meaning.REMOVAL
    if name.casefold() in map(str.casefold, settings.ignore_types):
        return Meaning.LEFT_OUT
    words = _words(name) if len(name) <= limits.TYPE_CHARACTERS else []
    if not words or len(words) > _MOST_WORDS:
        return _usual_meaning(settings)
    kept = [set(_words(each)) for each in settings.event_types]
    undone = {_OPPOSITES.get(word, word[2:]) for word in words if word in _OPPOSITES or word.startswith("un")}
    if _REMOVING.intersection(words):
        # Taking back a dislike is neither a like nor the end of one.
        return Meaning.LEFT_OUT if undone & _REACTIONS else _of_removing(set(words), kept, settings)
    if any(_undoes(word, set(words), each) for word in undone for each in kept) if kept else undone & _REACTIONS:
        return Meaning.REMOVAL
    return Meaning.LEFT_OUT if _REFUND in words else _usual_meaning(settings)


def _usual_meaning(settings: ReadSettings) -> Meaning:
    return Meaning.LEFT_OUT if settings.event_type else Meaning.LINK


def _undoes(action: str, words: set[str], kept: set[str]) -> bool:
    """`unlike` and `post_unliked` undo `like_post`, but `unlike_comment` does not."""
    subjects = {word for word in words if word not in _OPPOSITES and word != f"un{action}"} - _FILLERS - {action}
    kept_subjects = kept - _FILLERS - {action}
    return action in kept and (not subjects or not kept_subjects or subjects == kept_subjects)


def _of_removing(words: set[str], kept: list[set[str]], settings: ReadSettings) -> Meaning:
    """For a type with a word such as `remove` in it, which goes by what is removed."""
    removed = words - _REMOVING - _FILLERS
    if not removed:
        return Meaning.LEFT_OUT if settings.remove_type else Meaning.UNCLEAR
    if reactions := removed & _REACTIONS:
        undoes = not kept or any(_undoes(word, removed, each) for word in reactions for each in kept)
    else:
        # A cart is emptied by buying, too. So leaving it withdraws a link only where nothing else can make one.
        undoes = bool(kept) and all(each - _FILLERS == removed for each in kept)
    return Meaning.REMOVAL if undoes else Meaning.LEFT_OUT


class TypeCounts:
    """How many records had each type.

    A column of free text has no end of values, so only so many are listed. Which ones does not depend on their order.
    """

    def __init__(self, settings: ReadSettings) -> None:
        self._settings = settings
        self.listed = Counter[str]()

    def update(self, counts: Mapping[str, int]) -> None:
        self.listed.update(counts)
        if len(self.listed) > limits.LISTED_TYPES:
            usual = _usual_meaning(self._settings)
            names = sorted(self.listed, key=lambda name: (meaning_of(name, self._settings) == usual, name))
            self.listed = Counter({name: self.listed[name] for name in names[: limits.LISTED_TYPES]})

    def summary(self) -> dict[str, dict[str, Any]]:
        """As in summary.json, commonest first."""
        return {
            name: {"records": count, "taken_as": meaning_of(name, self._settings).name.lower().replace("_", " ")}
            for name, count in sorted(self.listed.items(), key=lambda entry: (-entry[1], entry[0]))
        }


def read_types(columns: Sequence[pl.Series], settings: ReadSettings, counts: TypeCounts | None) -> Array | None:
    """Each row's meaning, or None if all are links. Each distinct type is judged once, and most without Python."""
    if not columns:
        return None
    meanings = np.full(len(columns[0]), usual := _usual_meaning(settings), np.uint8)
    for column in columns:
        seen = _count_few(column) or _count_many(column, settings)
        judged = {name: meaning_of(name, settings) for name in seen}
        for meaning in {*judged.values()} - {usual}:
            names = [name for name in judged if judged[name] == meaning]
            rows = column.is_in(names).fill_null(False) if names[1:] else column.eq_missing(names[0])
            np.putmask(meanings, rows.to_numpy() & ((meanings < meaning) | (meaning < usual)), meaning)
        if counts is not None:
            counts.update({name: count for name, count in seen.items() if 0 < len(name) <= limits.TYPE_CHARACTERS})
    return meanings if meanings.any() else None


def refuse_unclear(columns: Sequence[pl.Series], rows: Array, settings: ReadSettings) -> None:
    """`rows` are those whose meaning is unclear, and which would otherwise be events."""
    names = {name for column in columns if len(rows) for name in column[rows].drop_nulls().unique()}
    if name := min((name for name in names if meaning_of(name, settings) == Meaning.UNCLEAR), default=None):
        raise FirstlightError(
            f"events of type {name!r} may or may not withdraw a link; give --remove-type {name!r} if they do,"
            f" or --ignore-type {name!r} to leave them out"
        )


def describe_types(summary: Mapping[str, Mapping[str, Any]], most: int = 8) -> list[str]:
    """A line for each way in which types were taken."""
    headings = {"link": "make links", "removal": "withdraw links", "left out": "are left out", "unclear": "are unclear"}
    lines = []
    for taken_as, heading in headings.items():
        names = [f"{name} ({each['records']:,})" for name, each in summary.items() if each["taken_as"] == taken_as]
        if names:
            lines.append(f"Event types that {heading}: {', '.join(names[:most])}{' and more' if names[most:] else ''}.")
    return lines


def _count_few(column: pl.Series) -> dict[str, int] | None:
    """If the first rows show every type, and they are few. A comparison is some fifteen times as fast as hashing."""
    if len(names := {*column.head(200).to_list()} - {None}) > 8:
        return None
    seen = {name: int((column == name).sum()) for name in names}
    return seen if sum(seen.values()) == len(column) - column.null_count() else None


def _count_many(column: pl.Series, settings: ReadSettings) -> dict[str, int]:
    """The types that may have an unusual meaning, and as many others as can be listed."""
    name = pl.col("type")
    seen = column.rename("type").value_counts().drop_nulls()
    if seen.height > limits.LISTED_TYPES:
        named = [each.lower() for each in (*settings.event_types, *settings.remove_types, *settings.ignore_types)]
        listable = name.str.len_chars().is_between(1, limits.TYPE_CHARACTERS)
        telling = (listable & name.str.contains(_MAY_UNDO)) | name.str.to_lowercase().is_in(named)
        seen = pl.concat([seen.filter(telling), seen.filter(listable).bottom_k(limits.LISTED_TYPES, by=name)])
    return dict(seen.rows())
