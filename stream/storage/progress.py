"""How far the sources have been read, as a checkpoint stores it."""

from typing import Any

from msgspec import Struct

from ...state.links.events import EARLIEST_NS


class TopicProgress(Struct, frozen=True):
    id: str | None
    offsets: dict[int, int]
    """By partition, the next record to read."""


class Progress(Struct, frozen=True, kw_only=True):
    """How far the sources had been read when the stored events were all that they had given."""

    topics: dict[str, TopicProgress] = {}
    now_ns: int = EARLIEST_NS
    held: int = 0
    """How many of the newest events were read while alerts were held, and so have raised none yet."""
    remembered: dict[str, Any] = {}
    """What the decoder settled once, such as the unit of times."""
    backfilled: list[str] = []
    """Fingerprints of the logs already loaded."""
    skipped: dict[str, int] = {}
    """How many records were `rejected`, `filtered` by their type, or `tombstones`."""
