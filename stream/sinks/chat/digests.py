"""When a chat's digest is due, and what is in it.

Only a receipt is stored. The digest is made afresh for each attempt, so one that is late is still current, and holds
no id that has been erased meanwhile.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import msgspec

from ....operators.engine.questions import StoppedError
from ....operators.picking.ranking import PickingNow
from ....operators.units import rfc3339
from ....state.errors import FirstlightError
from ....state.links.events import DAY_NS, EARLIEST_NS, SECOND_NS
from ...storage.disk import check_version, replace_file
from ...storage.folder import StateFolder
from ...storage.outbox import standing
from .messages import Digest

FORMAT = 1
MOST_PICKS = 20

_FIRST_MONDAY_NS = 4 * DAY_NS


class Listing:
    """Where the sinks get the picking-now list, from `open` until `close`."""

    def __init__(self) -> None:
        self.ready_since_ns: int | None = None
        """The wall clock when the run had caught up."""
        self._begin: Callable[[], Future[PickingNow]] | None = None
        self._lock = threading.Lock()

    def open(self, begin: Callable[[], Future[PickingNow]]) -> None:
        self._begin, self.ready_since_ns = begin, time.time_ns()

    def ask(self) -> Future[PickingNow] | None:
        with self._lock:
            return self._begin() if self._begin else None

    def close(self) -> None:
        with self._lock:
            self._begin = None


class _Receipt(msgspec.Struct):
    format: int
    sent_ns: int
    through: int
    """The number of the outbox's last alert then."""


class Digests:
    """One is due in each period of the wall clock, counted from a Monday at 00:00 UTC. Missed ones do not add up."""

    def __init__(self, sink: str, period_ns: int, folder: StateFolder, listing: Listing) -> None:
        self._path, self._outbox = folder.path / f"digest.{sink}", folder.outbox
        self._period_ns, self._listing = period_ns, listing
        self._receipt = self._unconfirmed = _read_receipt(self._path)
        self._asked: Future[PickingNow] | None = None

    @property
    def overdue_s(self) -> float | None:
        """None unless one is due. Any thread may ask."""
        now_ns, ready_ns = time.time_ns(), self._listing.ready_since_ns
        began_ns = now_ns - (now_ns - _FIRST_MONDAY_NS) % self._period_ns
        if ready_ns is None or self._receipt.sent_ns >= began_ns:
            return None
        next_ns = self._receipt.sent_ns + self._period_ns - (self._receipt.sent_ns - began_ns) % self._period_ns
        return (now_ns - max(next_ns, ready_ns)) / SECOND_NS

    def compose(self) -> Digest | None:
        """None until the engine has answered, so call again."""
        asked = self._asked = self._asked or self._listing.ask()
        if not (asked and asked.done()) or isinstance(asked.exception(), StoppedError):
            return None
        table, self._asked = asked.result().table, None
        later = self._outbox.after(self._receipt.through)
        self._outbox.sync()
        self._unconfirmed = _Receipt(FORMAT, time.time_ns(), later[-1].number if later else self._receipt.through)
        discoverers = [alert for _, alert in standing(later) if alert["kind"] == "discoverer"]
        return Digest(rfc3339(self._unconfirmed.sent_ns)[:10], table[:MOST_PICKS].to_dicts(), len(table), discoverers)

    def confirm(self) -> None:
        """The one last composed has been taken."""
        replace_file(self._path, msgspec.json.encode(self._unconfirmed))
        self._receipt = self._unconfirmed


def _read_receipt(path: Path) -> _Receipt:
    if not path.exists():
        return _Receipt(FORMAT, EARLIEST_NS, 0)
    try:
        receipt = msgspec.json.decode(path.read_bytes(), type=_Receipt)
    except msgspec.DecodeError:
        raise FirstlightError(f"{path} is damaged; delete it, and a digest is sent as if for the first time") from None
    check_version(path, receipt.format, FORMAT)
    return receipt
