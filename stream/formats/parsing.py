"""Who parses each block of a text file: a thread of this process, or a worker in another."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

from ..runtime.settings import WorkerSettings
from .batch import Unparsed
from .dispatch import Part

_LEAST_THREADS = min(4, os.cpu_count() or 1)


def parsed_ahead(parts: Iterator[Part], cluster: WorkerSettings, turns: Iterator[int]) -> Iterator[Part]:
    """A file's parts in order. The share of a cluster's other processes is left unparsed.

    `turns` counts blocks over all the files of a log, so that small files are shared out too.
    """
    if (first := next(parts, None)) is None:
        return
    parts = chain([first], parts)
    if not isinstance(first.batch, Unparsed):
        yield from parts
        return

    threads = 1 if first.batch.has_own_threads else max(_LEAST_THREADS, cluster.workers)
    ahead: deque[Future[Part] | Part] = deque()
    with ThreadPoolExecutor(threads, thread_name_prefix="parse") as pool:
        for part in parts:
            ahead.append(pool.submit(part.parsed) if next(turns) % cluster.shards < cluster.workers else part)
            if len(ahead) > threads * cluster.processes:
                yield _finished(ahead.popleft())
        while ahead:
            yield _finished(ahead.popleft())


def _finished(part: Future[Part] | Part) -> Part:
    return part.result() if isinstance(part, Future) else part
