"""A long list, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .api import MOST_ROWS


class Listing(NamedTuple):
    """One page of a list. `is_last` with `has_more` means that the rest cannot be paged to."""

    rows: Sequence[Any]
    number: int
    offset: int
    has_more: bool
    is_last: bool


@dataclass(frozen=True)
class Paging:
    size: int
    number: int = 1
    most_rows: float = MOST_ROWS

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def limit(self) -> int:
        """One row more than is shown, to learn whether there are more."""
        return self.size + 1

    def listing(self, rows: Sequence[Any]) -> Listing:
        """Takes up to `limit` rows from `offset` on."""
        has_more = len(rows) > self.size
        is_last = not has_more or self.offset + self.size >= self.most_rows
        return Listing(rows[: self.size], self.number, self.offset, has_more, is_last)
