"""What depends on a log's order, and so is handed from each share of it to the next."""

import threading
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

from ...state.errors import FirstlightError
from . import limits
from .batch import Mapping
from .mapping import describe
from .times import Convention

Conventions: TypeAlias = dict[str, Convention]
"""By the name of the time's column. Files that name it alike are one source, so a small one cannot choose a unit."""


class Entry(NamedTuple):
    """What an account needs to know of a chunk."""

    source: str
    mapping: Mapping
    kind_of_times: str | None
    """None if it was read before its turn, and so has the kind that the earlier shares found."""
    records: int
    events: int
    filtered: int
    unclosed: int
    typical_reject: dict[str, Any] | None


@dataclass
class Account:
    """Of a log so far."""

    conventions: Conventions = field(default_factory=dict)
    mappings: dict[str, None] = field(default_factory=dict)
    has_events: bool = False
    has_filtered: bool = False
    typical_reject: dict[str, Any] | None = None
    source: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    """Of that file."""
    lines: int = 0
    unfinished: bytes = b""
    """These two are as in `Span`, for all of the last file's spans so far."""

    @property
    def mapping(self) -> str:
        return "; ".join(self.mappings)

    def add(self, entry: Entry) -> None:
        if entry.events:
            self.mappings[describe(entry.mapping | {"time": f"{entry.mapping['time']} ({entry.kind_of_times})"})] = None
        self.has_events |= entry.events > 0
        self.has_filtered |= entry.filtered > 0
        self.typical_reject = self.typical_reject or entry.typical_reject
        if entry.source != self.source:
            self.source, self.counts = entry.source, Counter()
        self.counts.update(records=entry.records, usable=entry.events + entry.filtered, unclosed=entry.unclosed)

    def refuse_junk(self) -> None:
        """A file must not turn out to hold little else."""
        records, usable = self.counts["records"], self.counts["usable"]
        if records - usable > max(limits.UNUSABLE_RECORDS, 99 * usable):
            raise FirstlightError(f"only {usable:,} of {records:,} records so far are usable; see `check`")
        if self.counts["unclosed"] > max(limits.BROKEN_QUOTES, records // 10):
            raise FirstlightError(f"over {limits.BROKEN_QUOTES:,} of its first {records:,} lines have unclosed quotes")


class Turn:
    """Tells a share's reading thread what the shares before it have found. Its turn comes when they are all read."""

    def __init__(self, account: Account | None = None) -> None:
        self.account = account
        """Given when the turn comes, for the share to carry on."""
        self.earlier_conventions: Conventions = {}
        self._told, self._is_closed = threading.Condition(), False

    def tell(self, conventions: Conventions, account: Account | None) -> None:
        with self._told:
            if self.account is None:
                self.earlier_conventions = copied(account.conventions) if account else conventions
                self.account = account
                self._told.notify_all()

    def take(self) -> Account:
        self.wait()
        assert self.account
        return self.account

    def wait(self, column: str | None = None, other_than: Convention | None = None) -> Convention | None:
        """Waits for the turn, and gives None, or for news of how a column writes its times, and gives that."""
        with self._told:
            while self.account is None:
                if self._is_closed:
                    raise FirstlightError("the reading was stopped")
                known = None if column is None else self.earlier_conventions.get(column)
                if known and known.is_found and known != other_than:
                    return known
                self._told.wait()
            return None

    def close(self) -> None:
        with self._told:
            self._is_closed = True
            self._told.notify_all()


def copied(conventions: Conventions) -> Conventions:
    """Safe while another thread learns."""
    return {column: replace(known) for column, known in list(conventions.items())}
