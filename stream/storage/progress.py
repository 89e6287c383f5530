"""How far the sources have been read, as a checkpoint stores it."""

from typing import Any

from msgspec import Struct

from ...state.links.events import EARLIEST_NS


class LastRecord(Struct, frozen=True):
    """What tells a record from another that has taken its offset after a truncation."""

    offset: int
    leader_epoch: int | None
    timestamp_ms: int


class TopicProgress(Struct, frozen=True):
    """Each table is by partition."""

    id: str | None
    offsets: dict[int, int]
    """The next record to read."""
    first: dict[int, int] = {}
    """Where reading began."""
    last: dict[int, LastRecord] = {}
    reread: dict[int, tuple[int, int]] = {}
    """While a partition is read again: the range of offsets that had been read before."""


class Tally(Struct, frozen=True, omit_defaults=True):
    """How often one partition's records have a kind of fault."""

    records: float = 0
    faults: float = 0
    """With `records`, the usual share. Both fade as more are counted."""
    excess: float = 0
    """The faults beyond those allowed, since the share began to rise."""
    since: int | None = None
    """An offset at or before the first fault of the rise."""
    rise_records: int = 0
    rise_faults: int = 0


class GuardProgress(Struct, frozen=True):
    """The reject guard's counts, by partition as in `events[3]`."""

    rejects: dict[str, Tally] = {}
    unrated: dict[str, Tally] = {}
    stopped: bool = False


class Progress(Struct, frozen=True, kw_only=True):
    """How far the sources had been read when the stored events were all that they had given."""

    topics: dict[str, TopicProgress] = {}
    now_ns: int = EARLIEST_NS
    recent_ns: list[int] = []
    """The times of the last events, by which the event clock judges the next."""
    held: int = 0
    """How many of the newest events were read while alerts were held, and so have raised none yet."""
    remembered: dict[str, Any] = {}
    """What the decoder settled once, such as the unit of times."""
    backfilled: list[str] = []
    """Fingerprints of the logs already loaded."""
    skipped: dict[str, int] = {}
    """How many records were `rejected`, `filtered` by their type, or `tombstones`."""
    guard: GuardProgress = GuardProgress()
    reread: str | None = None
    """The --reread-from that has been obeyed, with a fingerprint of the settings for reading."""
