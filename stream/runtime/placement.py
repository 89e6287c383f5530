"""Keys that Bytewax sends to each worker in turn."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.run import cli_main

from ...operators.engine.envelopes import Envelope

Addressed: TypeAlias = tuple[str, Envelope]
"""With its receiver's key."""


@functools.cache
def worker_keys(workers: int) -> list[str]:
    """Bytewax places a key by a hash it does not document, so a tiny flow asks it where some keys go."""
    if workers == 1:
        return ["0"]
    placed: dict[int, list[str]] = {worker: [] for worker in range(workers)}
    keys = [(str(number), None) for number in range(32 * workers)]
    flow = Dataflow("placement")
    keyed = op.input("keys", flow, Once(keys))
    routed = op.stateful_map("route", keyed, lambda _state, _value: (None, None))
    op.output("note", routed, CallSink(lambda worker, item: placed[worker].append(item[0])))
    cli_main(flow, workers_per_process=workers)
    return [min(placed[worker]) for worker in range(workers)]


class Once(DynamicSource[Any], StatelessSourcePartition[Any]):
    """Gives these items on worker 0, and ends."""

    def __init__(self, items: list[Any]) -> None:
        self._batches = iter([items])

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "Once":
        return Once([]) if worker_index else self

    def next_batch(self) -> list[Any]:
        return next(self._batches)


class CallSink(DynamicSink[Any]):
    """Calls a function with the worker's index and each item."""

    def __init__(self, function: Callable[[int, Any], None]) -> None:
        self._function = function

    def build(self, step_id: str, worker_index: int, worker_count: int) -> StatelessSinkPartition[Any]:
        return _Calls(functools.partial(self._function, worker_index))


class _Calls(StatelessSinkPartition[Any]):
    def __init__(self, function: Callable[[Any], None]) -> None:
        self._function = function

    def write_batch(self, items: list[Any]) -> None:
        for item in items:
            self._function(item)
