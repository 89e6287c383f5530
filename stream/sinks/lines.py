"""Alerts as JSON Lines, on standard output or in a file."""

import os
import select
import sys
from pathlib import Path

from ...state.errors import FirstlightError
from ..storage.disk import append_to_file, json_lines, writing
from ..storage.outbox import Entry
from .backlog import OwedAlerts
from .worker import Sink

_BATCH = 32  # small, so that a slow reader is seen to make progress
_WAIT_S = 0.1


class StdoutSink(Sink):
    """At least once. It never blocks on a full pipe, so its thread can always end."""

    name = "stdout"

    def __init__(self) -> None:
        self._batch: list[Entry] = []
        self._unwritten = memoryview(b"")

    def send(self, backlog: OwedAlerts) -> float:
        if not self._batch:
            self._batch = backlog.take(_BATCH)
            self._unwritten = memoryview(_lines(self._batch))
        while self._unwritten:
            room = select.poll()  # `select.select` fails on a descriptor above 1023
            room.register(descriptor := sys.stdout.fileno(), select.POLLOUT)
            if not room.poll(1000 * _WAIT_S):
                return 0
            # A pipe that is ready has room for this much.
            self._unwritten = self._unwritten[os.write(descriptor, self._unwritten[: select.PIPE_BUF]) :]
        for entry in self._batch:
            backlog.settle(entry.number)
        self._batch = []
        return 0


class FileSink(Sink):
    """Exactly once: it only appends, and after a crash skips what the file already ends with.

    The file is opened for each write, so it may be rotated at any time.
    """

    name = "file"

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise FirstlightError(f"--alerts-file: {path} is not a regular file")
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        self._path = path
        self._resumed = False

    def send(self, backlog: OwedAlerts) -> float:
        if entries := backlog.take():
            self.append(entries)
        for entry in entries:
            backlog.settle(entry.number)
        return 0

    def append(self, entries: list[Entry]) -> None:
        """The first call must be given all that the file is owed."""
        lines = _lines(entries)
        append_to_file(self._path, lines if self._resumed else self._missing(lines))
        self._resumed = True

    def _missing(self, lines: bytes) -> bytes:
        """The part of these lines that a write cut short by a crash did not get to."""
        with writing(self._path), self._path.open("a+b") as file:
            file.seek(max(0, file.tell() - len(lines)))
            ending = file.read()
        start = 0
        while not lines.startswith(memoryview(ending)[start:]):
            start = ending.find(b"\n", start) + 1
            if not start:
                return b"\n" + lines  # somebody else's unfinished line
        return lines[len(ending) - start :]


def _lines(entries: list[Entry]) -> bytes:
    return json_lines(entry.alert for entry in entries)
