"""Keeps Python's record of each worker thread for as long as the flow runs.

Bytewax starts these threads outside Python, so each call into Python would otherwise make a record, map a stack for it
and free both again. That takes longer than most of the calls.
"""

import ctypes
from typing import Any

from bytewax.outputs import DynamicSink, StatelessSinkPartition


class HoldingThreadState(DynamicSink[Any]):
    """Drops its items. Bytewax builds and closes a sink's partition on the worker's own thread."""

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Hold":
        return _Hold()


class _Hold(StatelessSinkPartition[Any]):
    def __init__(self) -> None:
        self._handle = ctypes.pythonapi.PyGILState_Ensure()  # calls nest, and the record lasts until the outermost ends

    def write_batch(self, items: list[Any]) -> None:
        pass

    def close(self) -> None:
        ctypes.pythonapi.PyGILState_Release(self._handle)
