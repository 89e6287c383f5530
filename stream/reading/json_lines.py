"""JSON Lines: one object a line. Blocks are decoded a few ahead, on other threads."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from . import limits
from .batch import Batch, Column, Faults, Role
from .json_columns import ColumnReader
from .lines import Block
from .mapping import Mapping
from .nesting import SHORTEST_TOO_DEEP, is_too_deep

_THREADS = min(4, os.cpu_count() or 1)


def read_json_lines(blocks: Iterator[Block], mapping: Mapping, sample: Sequence[dict[str, Any]]) -> Iterator[Batch]:
    reader = ColumnReader(mapping, sample)

    def decode(block: Block) -> tuple[Block, dict[Role, Column], Faults]:
        faults = Faults(len(block.starts) - 1)
        if block.cut:
            faults.add([faults.size - 1], limits.TOO_LONG)
        long = np.flatnonzero(np.diff(block.starts) > SHORTEST_TOO_DEEP)
        faults.add(long[np.fromiter(map(is_too_deep, block.lines(long)), bool)], limits.TOO_DEEP)
        return block, reader.columns(block, faults), faults

    line = 1
    ahead: deque[Future[tuple[Block, dict[Role, Column], Faults]]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        while True:
            while len(ahead) <= _THREADS and (coming := next(blocks, None)):
                ahead.append(pool.submit(decode, coming))
            if not ahead:
                return
            block, columns, faults = ahead.popleft().result()
            yield Batch(columns, faults, line, block.records)
            line += faults.size
