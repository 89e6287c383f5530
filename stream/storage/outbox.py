"""Every alert, on disk before any sink sees it, and how far each sink has got.

A line is a CRC-32 and a JSON record. The first record gives the format; the others are alerts and receipts.
"""

import os
import threading
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ...operators.alerts.erasure import is_notice
from ...operators.alerts.tracker import AlertTracker, Dropped, subject_of
from ...operators.engine.ticks import Alert
from ...state.links.events import EARLIEST_NS
from .disk import (
    Damaged,
    check_version,
    put_in_place,
    replacement,
    whole_lines,
    write_all,
    write_synced,
    writing,
    yielding,
)

FORMAT = 2  # adds `picks_through_ns`
NAME = "outbox.log"
HISTORY = 100_000
"""Compaction keeps this many of the newest alerts, besides those that are still needed."""


class Entry(NamedTuple):
    number: int
    alert: Alert


class Receipt(NamedTuple):
    joined: int
    """Of the alerts up to this number, which came before the sink, it is owed only those that still stood."""
    through: int
    """It has taken all that it is owed up to this number."""


class Contents(NamedTuple):
    entries: list[Entry]
    receipts: dict[str, Receipt]
    last_number: int
    picks_through_ns: int


def latest(entries: Iterable[Entry]) -> list[Entry]:
    """Each subject's last alert, in order."""
    return sorted({subject_of(entry.alert): entry for entry in entries}.values())


def standing(entries: Iterable[Entry]) -> list[Entry]:
    """The alerts that are firing and may yet resolve."""
    return [each for each in latest(entries) if each.alert["status"] == "firing" and each.alert["kind"] != "pick"]


def read_outbox(folder: Path, at_least: int) -> Contents:
    """`at_least` is how many alerts the manifest knows of."""
    path = folder / NAME
    entries, receipts, last_number, picks_through_ns = [], {}, 0, EARLIEST_NS
    for place, line in enumerate(whole_lines(path), 1):
        if line[:9] != b"%08x " % zlib.crc32(line[9:]):
            raise Damaged(path, f"the checksum of line {place} does not match")
        record = orjson.loads(line[9:])
        if place == 1:
            check_version(path, record.get("format"), FORMAT)
            picks_through_ns = record.get("picks_through_ns", EARLIEST_NS)
        if "alert" in record:
            entries.append(Entry(record["number"], record["alert"]))
        elif "sink" in record:
            receipts[record["sink"]] = Receipt(record["joined"], record["through"])
        last_number = max(last_number, record.get("number", 0))
    if last_number < at_least:
        raise Damaged(path, f"it holds {last_number} of the {at_least} alerts that were raised")
    return Contents(entries, receipts, last_number, picks_through_ns)


class Outbox:
    """Safe to share between threads. Adding only writes; whoever acts on an alert calls `sync` first."""

    def __init__(self, folder: Path, at_least: int) -> None:
        self._path = folder / NAME
        self._entries, self._receipts, self.last_number, self._picks_through_ns = read_outbox(folder, at_least)
        self._lock = threading.Lock()  # over the lists and the file's end
        self._sync_lock = threading.Lock()  # over which file is open; taken before that
        self._revise_lock = threading.RLock()  # over the file's replacement; taken first
        self._descriptor = -1
        self._synced = self._written = self._notice = 0
        self._failure: Exception | None = None
        self.revise(list)  # which sheds old receipts and a torn last line

    @property
    def entries(self) -> list[Entry]:
        with self._lock:
            return list(self._entries)

    @property
    def dropped(self) -> Dropped:
        with self._lock:
            return Dropped(len(self._entries) < self.last_number, self._picks_through_ns)

    def add(self, alerts: Iterable[Alert]) -> None:
        with self._lock:
            entries = [Entry(number, alert) for number, alert in enumerate(alerts, self.last_number + 1)]
            self._append(entry._asdict() for entry in entries)
            self._entries += entries
            self.last_number += len(entries)

    def sync(self) -> None:
        with self._sync_lock, writing(self._path):
            if self._synced < (last_number := self.last_number):
                os.fsync(self._descriptor)
                self._synced = last_number

    def join(self, sink: str) -> list[Entry]:
        """What a sink is owed. One that is new to the folder is told what stands, not the whole history."""
        with self._lock:
            if sink not in self._receipts:
                self._record(sink, Receipt(self.last_number, 0))
            return self._owed(self._receipts[sink])

    def after(self, number: int) -> list[Entry]:
        with self._lock:
            return self._entries[bisect_right(self._entries, number, key=lambda entry: entry.number) :]

    def confirm(self, sink: str, through: int) -> None:
        """Not synced: a lost receipt costs only a resend."""
        with self._lock:
            if through > self._receipts[sink].through:
                self._record(sink, self._receipts[sink]._replace(through=through))

    def compact(self, sinks: Iterable[str]) -> None:
        """Drops old alerts, except what these sinks are owed and a restart needs. Cheap if there is little to gain.

        Also drops the notices of an erasure, once these sinks have taken them.
        """
        with self._lock:
            taken = min((self._receipts[sink].through for sink in sinks), default=self.last_number)
            if len(self._entries) < max(2 * self._written, 2 * HISTORY) and not 0 < self._notice <= taken:
                return
        self.revise(lambda entries: self._compacted(entries, taken))

    def replace(self, alerts: Sequence[Alert], dropped: Dropped) -> None:
        """Makes these the only alerts. Numbers never go back, and leave a gap if any alert was dropped."""
        self._picks_through_ns = dropped.picks_through_ns
        self.last_number = max(self.last_number, len(alerts) + dropped.any)
        self.revise(lambda _: list(starmap(Entry, enumerate(alerts, self.last_number - len(alerts) + 1))))

    def revise(self, change: Callable[[list[Entry]], list[Entry]]) -> None:
        """Replaces the alerts there are now. Others can add and sync until the new file is all but ready."""
        with self._revise_lock, replacement(self._path) as file:
            before = self.entries
            revised = change(before)
            head = _lines([{"format": FORMAT, "picks_through_ns": self._picks_through_ns}])
            write_synced(file, head + _lines(entry._asdict() for entry in yielding(revised)))
            notice = next((entry.number for entry in yielding(revised) if is_notice(entry.alert)), 0)
            with self._sync_lock, self._lock:
                added = self._entries[len(before) :]
                receipts = [{"sink": sink} | receipt._asdict() for sink, receipt in self._receipts.items()]
                write_synced(
                    file, _lines([*(each._asdict() for each in added), *receipts, {"number": self.last_number}])
                )
                put_in_place(file, self._path)
                old, self._descriptor = self._descriptor, os.open(self._path, os.O_WRONLY | os.O_APPEND)
                self._entries, self._synced, self._notice = revised + added, self.last_number, notice
                self._written = len(self._entries)
            if old >= 0:
                os.close(old)
            while before:  # freeing them all in one call would hold the GIL
                del before[-100:]

    def close(self) -> None:
        with self._sync_lock, self._lock:
            os.close(self._descriptor)
            self._descriptor = -1

    def _owed(self, receipt: Receipt) -> list[Entry]:
        earlier = standing(entry for entry in self._entries if entry.number <= receipt.joined)
        later = [entry for entry in self._entries if entry.number > receipt.joined]
        return [entry for entry in earlier + later if entry.number > receipt.through]

    def _record(self, sink: str, receipt: Receipt) -> None:
        self._append([{"sink": sink} | receipt._asdict()])
        self._receipts[sink] = receipt

    def _append(self, records: Iterable[dict[str, Any]]) -> None:
        if self._failure:  # the file may end in half a line, and nothing may follow that
            raise self._failure
        lines = _lines(records)
        try:
            with writing(self._path):
                write_all(self._descriptor, lines)
        except Exception as failure:
            self._failure = failure
            raise

    def _compacted(self, entries: list[Entry], taken: int) -> list[Entry]:
        tracker = AlertTracker((entry.alert for entry in yielding(entries)), self.dropped, bounded=True)
        self._picks_through_ns = tracker.dropped.picks_through_ns
        first_recent = len(entries) - HISTORY
        return [
            Entry(number, alert)
            for place, (number, alert) in enumerate(yielding(entries))
            if number > taken or (not is_notice(alert) and (place >= first_recent or tracker.remembers(alert)))
        ]


def _lines(records: Iterable[dict[str, Any]]) -> bytes:
    return b"".join(b"%08x %b\n" % (zlib.crc32(text), text) for text in map(orjson.dumps, records))
