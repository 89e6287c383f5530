"""A table of users' scores, as it passes between steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...state.growth.evidence import Growth
from ...state.ids.texts import Texts
from ...state.native.arrays import Array


@dataclass(frozen=True, slots=True)
class Scores:
    user: Texts
    links: Array
    early_links: Array
    discoveries: Array
    surprisal: Array
    growth: Growth | None
    """None if the rule does not use it."""

    def __len__(self) -> int:
        return len(self.links)

    @classmethod
    def join(cls, parts: Sequence[Scores]) -> Scores:
        if len(parts) == 1:
            return parts[0]
        numbers = ((part.links, part.early_links, part.discoveries, part.surprisal) for part in parts)
        links, early_links, discoveries, surprisal = map(np.concatenate, zip(*numbers, strict=True))
        growths = [part.growth for part in parts if part.growth]
        growth = Growth(*map(np.concatenate, zip(*growths, strict=True))) if growths else None
        return cls(Texts.join([part.user for part in parts]), links, early_links, discoveries, surprisal, growth)

    def take(self, rows: Array) -> Scores:
        numbers = self.links[rows], self.early_links[rows], self.discoveries[rows], self.surprisal[rows]
        return Scores(self.user.take(rows), *numbers, self.growth.take(rows) if self.growth else None)

    def columns(self) -> dict[str, Array]:
        """As in users.jsonl."""
        columns = {name: getattr(self, name) for name in ("links", "early_links", "discoveries", "surprisal")}
        if growth := self.growth:
            outgrowth = np.exp(growth.log_outgrowth).round(6)
            columns |= {"growth_evidence": growth.evidence, "graded_links": growth.graded_links, "outgrowth": outgrowth}
        return columns

    def rows(self) -> list[dict[str, Any]]:
        columns = {"user": self.user.to_list()} | {name: column.tolist() for name, column in self.columns().items()}
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
