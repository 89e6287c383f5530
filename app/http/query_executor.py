"""What the routes have to work with."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, TypeVar

from fastapi import HTTPException
from prometheus_client import CollectorRegistry

from ..operators.engine.questions import StoppedError
from ..queries.rejects import latest_reasons
from ..queries.views import Views

Answer = TypeVar("Answer")

MOST_WAITING = 256
RETRY = {"Retry-After": "1"}
_THREADS = 3  # enough that a slow answer holds up no other, and few enough to leave the dataflow its share of the GIL


class Health(Protocol):
    """How the feed is doing. Every method is quick, and safe on any thread."""

    registry: CollectorRegistry

    @property
    def phase(self) -> str: ...

    def liveness(self) -> list[str]: ...

    def readiness(self) -> list[str]: ...

    def summary(self) -> dict[str, Any]:
        """At least `phase`, `problems`, `lag`, `events_per_second`, `rejected` and `sinks`."""


class QueryExecutor:
    """Runs questions off the event loop, so that probes and streams are served while a question waits for a tick."""

    def __init__(self, views: Views, health: Health, rejects_file: Path | None) -> None:
        self.views, self.health = views, health
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="firstlight-request")
        self._waiting, self._rejects_file = 0, rejects_file

    async def ask(self, question: Callable[[], Answer]) -> Answer:
        if self._waiting >= MOST_WAITING:
            raise HTTPException(429, f"{MOST_WAITING} requests are already waiting", RETRY)
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, question)
        except StoppedError as error:
            raise HTTPException(503, str(error), RETRY) from None
        finally:
            self._waiting -= 1

    def rejects(self) -> dict[str, Any]:
        file = self._rejects_file
        reasons = latest_reasons(file) if file else []
        return {"rejected": self.health.summary()["rejected"], "file": file and str(file), "reasons": reasons}

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
