"""Keeps the alerts that a sink would not take."""

import logging
from pathlib import Path

from ...operators.engine.ticks import Alert
from ..storage.disk import append_to_file, json_lines

_log = logging.getLogger(__name__)


class Undelivered:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.count = 0

    def keep(self, sink: str, alert: Alert, reason: str) -> None:
        append_to_file(self._path, json_lines([{"sink": sink, "reason": reason, "alert": alert}]))
        self.count += 1
        _log.error("The %s did not take alert %s (%s); it is kept in %s", sink, alert["id"], reason, self._path)
