"""A catalogue in files, which may be replaced while a run is going."""

from pathlib import Path

import polars as pl

from ..formats.catalog import read_catalog
from ..formats.files import find_files, size_of
from ..formats.settings import ReadSettings

_Version = list[tuple[str, int, int, int]]


class CatalogFile:
    def __init__(self, path: str, reading: ReadSettings) -> None:
        self._path, self._reading = path, reading
        self._read: _Version = []
        self._seen: _Version = []

    def read(self) -> pl.DataFrame:
        self._read = self._seen = self._version()
        return read_catalog(self._path, self._reading)

    def poll(self) -> pl.DataFrame | None:
        """All of it, if it has changed and has then stood still since the last call, so is not being written."""
        before, self._seen = self._seen, self._version()
        if self._seen != before or self._seen == self._read:
            return None
        entries = self.read()
        return entries if self._version() == self._read else None

    def _version(self) -> _Version:
        found = {file: Path(file).stat() for file in find_files([self._path]) if size_of(file) is not None}
        return [(file, facts.st_ino, facts.st_size, facts.st_mtime_ns) for file, facts in found.items()]
