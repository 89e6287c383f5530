"""Alerts as JSON Lines, on standard output or in a file."""

import sys
from pathlib import Path

from ...state.errors import FirstlightError
from ..storage.disk import append_to_file, json_lines, write_all, writing
from ..storage.outbox import Entry


class StdoutSink:
    """At least once."""

    name = "stdout"

    def send(self, entries: list[Entry]) -> list[Entry]:
        # Not through sys.stdout: a thread stuck on a full pipe would hold its lock as the process exits.
        write_all(sys.stdout.fileno(), _lines(entries))
        return []


class FileSink:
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

    def send(self, entries: list[Entry]) -> list[Entry]:
        lines = _lines(entries)
        append_to_file(self._path, lines if self._resumed else self._missing(lines))
        self._resumed = True
        return []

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
