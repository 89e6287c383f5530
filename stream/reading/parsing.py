"""Who parses each block of a text file: a thread of this process, or a worker in another."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from ..settings import WorkerSettings
from .batch import Unparsed
from .formats import Part

_LEAST_THREADS = min(4, os.cpu_count() or 1)


def parsed_ahead(parts: Iterator[Part], cluster: WorkerSettings) -> Iterator[Part]:
    """The parts in order. The share of a cluster's other processes is left unparsed."""
    threads = max(_LEAST_THREADS, cluster.workers)
    ahead: deque[Future[Part] | Part] = deque()

    def oldest() -> Part:
        part = ahead.popleft()
        return part.result() if isinstance(part, Future) else part

    with ThreadPoolExecutor(threads, thread_name_prefix="parse") as pool:
        for number, part in enumerate(parts):
            is_ours = number % cluster.shards < cluster.workers
            if isinstance(part.batch, Unparsed) and not part.batch.has_own_threads:
                ahead.append(pool.submit(part.parsed) if is_ours else part)
                if len(ahead) > threads * cluster.processes:
                    yield oldest()
            else:
                yield part.parsed() if is_ours else part
        while ahead:
            yield oldest()
