"""Asks the run that is going on a state folder, for the commands that would otherwise restore its checkpoint."""

import itertools
import logging
import time
from pathlib import Path

from ..queries.command_socket import Json, ask_run

_log = logging.getLogger(__name__)

_RETRY_S = 0.2


def answer_of_run(state: Path, request: Json) -> Json | None:
    """It waits for a run that is restoring, since a second restore would be no quicker and take as much memory."""
    for attempt in itertools.count():
        if not ((answer := ask_run(state, request)) and answer.get("is_restoring")):
            break
        if not attempt:
            _log.warning("Waiting for the run to restore its state")
        time.sleep(_RETRY_S)
    return answer
