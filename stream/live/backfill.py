"""History to load before the topic, each file once."""

import hashlib
import logging
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ...state.errors import FirstlightError
from ..formats.chunks import Chunk
from ..formats.files import find_files, size_of
from ..formats.log import Log
from ..formats.settings import ReadSettings

_log = logging.getLogger(__name__)


def history_settings(given: Sequence[str], topic: ReadSettings) -> tuple[ReadSettings, set[str]]:
    """How history is read, and which settings it only borrows from the topic, so that their columns may be absent."""
    pairs = (each.partition("=") for each in given)
    own: dict[str, Any] = {name.strip().replace("-", "_"): value or None for name, _, value in pairs}
    if unknown := sorted(own.keys() - set(topic.__struct_fields__)):
        raise FirstlightError(f"--backfill-with: {unknown[0]!r} is not one of {', '.join(topic.__struct_fields__)}")
    borrowed = msgspec.structs.asdict(topic) | {"query": None}
    if own.keys() & {"time_unit", "time_format"}:
        borrowed |= {"time_unit": None, "time_format": None}
    own |= {name: [value] if value else [] for name, value in own.items() if isinstance(borrowed[name], tuple)}
    try:
        return msgspec.convert(borrowed | own, ReadSettings, strict=False), borrowed.keys() - own.keys()
    except msgspec.ValidationError as error:
        raise FirstlightError(f"--backfill-with: {error}") from None


class Backfill:
    """`files` are those whose content is new. Once they are stored, add `fingerprints` to those `loaded`.

    A log is known by its name, so that it may be removed; a file by its size and time, or else by its content.
    """

    def __init__(
        self, logs: Sequence[str], topic: ReadSettings, ratings: bool, loaded: Collection[str], own: Sequence[str] = ()
    ) -> None:
        self._settings, self._borrowed = history_settings(own, topic)
        self._ratings = ratings
        self._loaded = frozenset(loaded)
        self.fingerprints: list[str] = []
        found = dict.fromkeys(file for log in logs for file in self._files_of(log))
        self.files = [file for file in found if self._is_new(file)]
        if len(self.files) < len(found):
            _log.info("Files of --backfill that are already loaded: %d", len(found) - len(self.files))

    def chunks(self) -> Iterator[Chunk]:
        log = Log(
            self.files,
            self._settings,
            ratings=self._ratings,
            now_ns=time.time_ns(),
            keep_ratings=True,
            borrowed=self._borrowed,
        )
        _log.info("Reading history as: %s", log.mapping)
        return iter(log)

    def _files_of(self, log: str) -> list[str]:
        is_new = self._note("log", str(Path(log).absolute()))
        try:
            return find_files([log])
        except FirstlightError:
            if is_new:
                raise
            _log.info("--backfill %s is gone, and an earlier run has loaded it", log)
            return []

    def _is_new(self, file: str) -> bool:
        if size_of(file) is None:  # a pipe
            return True
        path = Path(file).resolve()
        facts = path.stat()
        if not self._note(str(path), facts.st_size, facts.st_mtime_ns):
            return False
        with path.open("rb") as content:
            return self._note(hashlib.file_digest(content, "sha256").digest(), self._settings)

    def _note(self, *facts: object) -> bool:
        """Adds their fingerprint, and returns whether it is new."""
        fingerprint = hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
        if is_new := fingerprint not in self._loaded and fingerprint not in self.fingerprints:
            self.fingerprints.append(fingerprint)
        return is_new
