"""Runs kernels side by side on the machine's cores, when there is enough work to pay for waking a thread."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numba

_Result = TypeVar("_Result")

_LEAST_ROWS = 1 << 15  # for each thread, as waking an idle core can take 0.2 ms
_THREADS = min(int(numba.config.NUMBA_NUM_THREADS), 4)  # the kernels wait on memory, so more gain little
_POOL = ThreadPoolExecutor(max(_THREADS - 1, 1), thread_name_prefix="kernels")


def threads_for(rows: int) -> int:
    return max(min(_THREADS, rows // _LEAST_ROWS), 1)


def in_parallel(rows: int, *calls: Callable[[], _Result]) -> list[_Result]:
    """The results of calls that do not depend on each other. Those that find no free thread run on this one."""
    if threads_for(rows) == 1:
        return [call() for call in calls]
    others = [(call, _POOL.submit(call)) for call in calls[1:]]
    return [calls[0](), *(call() if future.cancel() else future.result() for call, future in others)]


def slices(length: int, count: int) -> Sequence[slice]:
    """That many, of equal lengths."""
    return [slice(*bounds) for bounds in pairwise(length * part // count for part in range(count + 1))]
