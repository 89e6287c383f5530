"""History to load before the topic, each file once."""

import hashlib
import logging
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..formats.chunks import Chunk
from ..formats.files import find_files, size_of
from ..formats.log import Log
from ..formats.records import RECORD_TIME
from ..formats.settings import ReadSettings

_log = logging.getLogger(__name__)


class Backfill:
    """A file that has changed is loaded again, which repeats events and changes no score."""

    def __init__(self, logs: Sequence[str], settings: ReadSettings, ratings: bool, loaded: Collection[str]) -> None:
        self._settings, self._ratings = settings, ratings
        found = {file: _fingerprint(file) for file in (find_files(logs) if logs else [])}
        self.files = [file for file, fingerprint in found.items() if fingerprint not in loaded]
        self.fingerprints = [fingerprint for file in self.files if (fingerprint := found[file])]
        if len(self.files) < len(found):
            _log.info("Files of --backfill that an earlier run has loaded: %d", len(found) - len(self.files))

    def chunks(self) -> Iterator[Chunk]:
        # Kafka's own timestamp means nothing in a file, which then goes by the usual names.
        settings = replace(self._settings, time=None) if self._settings.time == RECORD_TIME else self._settings
        log = Log(self.files, settings, ratings=self._ratings, now_ns=time.time_ns(), keep_ratings=True)
        _log.info("Reading history as: %s", log.mapping)
        return iter(log)


def _fingerprint(file: str) -> str | None:
    """None for a pipe, which is new every time."""
    if size_of(file) is None:
        return None
    path = Path(file).resolve()
    facts = path.stat()
    return hashlib.sha256(repr((str(path), facts.st_size, facts.st_mtime_ns)).encode()).hexdigest()[:32]
