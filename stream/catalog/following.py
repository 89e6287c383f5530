"""Looks for changes of the catalogue on a thread of its own, so that reading a large one holds up no alert."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ...state.errors import FirstlightError

_log = logging.getLogger(__name__)

POLL_S = 1.0
_PARTING_S = 2.0  # a broker that is down must not hold up the end of a run

_Change = TypeVar("_Change")


@contextmanager
def following(poll: Callable[[], _Change | None], take: Callable[[_Change], object]) -> Iterator[None]:
    """While `poll` fails, the catalogue stays as it was. `take` is never called after the end."""
    stopped, taking = threading.Event(), threading.Lock()

    def follow() -> None:
        problem = None
        while not stopped.wait(POLL_S):
            try:
                change, problem = poll(), None
            except (FirstlightError, OSError) as error:
                if problem != (problem := str(error)):
                    _log.warning("The catalogue stays as it was: %s", problem)
                continue
            with taking:
                if change is not None and not stopped.is_set():
                    take(change)

    thread = threading.Thread(target=follow, name="catalog", daemon=True)
    thread.start()
    try:
        yield
    finally:
        with taking:
            stopped.set()
        thread.join(_PARTING_S)
