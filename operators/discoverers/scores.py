"""A table of users' scores, as it passes between steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.native.arrays import Array
from ...state.stats.surprisal import surprisals
from ...state.stats.users import UserCounts


@dataclass(frozen=True, slots=True)
class Scores:
    user: Texts
    links: Array
    early_links: Array
    discoveries: Array
    surprisal: Array

    def __len__(self) -> int:
        return len(self.links)

    @classmethod
    def of(cls, users: Array, names: Interner, counts: UserCounts, p: float) -> Scores:
        links, found = counts.links[users], counts.discoveries[users]
        return cls(names.texts(users), links, counts.early_links[users], found, surprisals(links, found, p))

    @classmethod
    def join(cls, parts: Sequence[Scores]) -> Scores:
        if len(parts) == 1:
            return parts[0]
        numbers = ((part.links, part.early_links, part.discoveries, part.surprisal) for part in parts)
        return cls(Texts.join([part.user for part in parts]), *map(np.concatenate, zip(*numbers, strict=True)))
