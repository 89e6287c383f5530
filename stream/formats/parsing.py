"""Parses the blocks of a text file on several threads."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

from .batch import Unparsed
from .dispatch import Part

THREADS = min(4, os.cpu_count() or 1)


def parsed_ahead(parts: Iterator[Part], threads: int) -> Iterator[Part]:
    """A file's parts in order."""
    if (first := next(parts, None)) is None:
        return
    parts = chain([first], parts)
    if not isinstance(first.batch, Unparsed):
        yield from parts
        return

    threads = 1 if first.batch.has_own_threads else threads
    ahead: deque[Future[Part]] = deque()
    with ThreadPoolExecutor(threads, thread_name_prefix="parse") as pool:
        for part in parts:
            ahead.append(pool.submit(part.parsed))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
