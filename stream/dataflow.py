"""The engine's steps as one Bytewax dataflow, for replays, backtests and live runs alike.

An item is a whole message of one tick. The feed gives a tick only when the last has come out, which is the
back-pressure that Bytewax lacks between workers.
"""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.errors import BytewaxRuntimeError
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.run import cli_main

from ..operators.engine import SENDERS, Engine
from ..operators.post import Beat, Post, message_for
from ..operators.ticks import Outcome
from .feed import Feed
from .placement import CallSink, worker_keys


class _Sent(NamedTuple):
    beat: Beat
    shard: int
    post: Post


class _Letter(NamedTuple):
    beat: Beat
    sender: str
    sender_shard: int
    shard: int
    message: Any


def run_dataflow(engine: Engine, feed: Feed | None, process_id: int = 0, addresses: Sequence[str] = ()) -> None:
    """Run until the feed ends, with a worker for each of the engine's shards.

    With `addresses`, the workers are spread evenly over that many processes, and only process 0 has the feed.
    """
    # Bytewax would otherwise serve an unauthenticated API on every interface.
    os.environ.pop("BYTEWAX_DATAFLOW_API_ENABLED", None)
    keys, gate = worker_keys(engine.shards), _Gate(engine, feed)
    flow = Dataflow("firstlight")
    streams: dict[str, Stream[_Sent]] = {"feed": op.input("feed", flow, _Source(gate))}
    for step, senders in SENDERS.items():
        address = partial(_address, step, keys[: engine.width(step)])
        letters = [op.flat_map_batch(f"{each}_to_{step}", streams[each], partial(address, each)) for each in senders]
        merged = op.merge(f"{step}_inbox", *letters) if len(letters) > 1 else letters[0]
        streams[step] = op.stateful_batch(step, merged, partial(_Barrier, engine, step, gate))  # type: ignore[assignment]
    op.output("outcome", streams["alerts"], CallSink(lambda _, item: gate.finish(item[1].post["outcome"])))

    cluster = {"process_id": process_id, "addresses": list(addresses)} if addresses else {}
    try:
        cli_main(flow, workers_per_process=engine.shards // max(len(addresses), 1), **cluster)
    except BytewaxRuntimeError as error:
        raise gate.failure or error.__cause__ or error from None
    if gate.failure:
        raise gate.failure


def _address(step: str, keys: list[str], sender: str, items: list[tuple[str, _Sent]]) -> list[tuple[str, _Letter]]:
    return [
        (key, _Letter(sent.beat, sender, sent.shard, shard, message_for(sent.post, step, shard)))
        for _, sent in items
        for shard, key in enumerate(keys)
    ]


class _Barrier(op.StatefulBatchLogic[_Letter, _Sent, None]):
    """Runs one shard of a step once it has the tick's letter from every shard of every sender."""

    def __init__(self, engine: Engine, step: str, gate: "_Gate", _resume_state: None) -> None:
        self._engine, self._step, self._gate = engine, step, gate
        self._expected = sum(map(engine.width, SENDERS[step]))
        self._letters: list[_Letter] = []

    def on_batch(self, values: list[_Letter]) -> tuple[Iterable[_Sent], bool]:
        self._letters += values
        if len(self._letters) < self._expected:
            return (), self.RETAIN
        letters, self._letters = sorted(self._letters, key=lambda letter: letter.sender_shard), []
        beat, shard = letters[0].beat, letters[0].shard
        assert all(letter.beat.number == beat.number for letter in letters), "two ticks are in flight"
        inbox: dict[str, list[Any]] = {sender: [] for sender in SENDERS[self._step]}
        for letter in letters:
            inbox[letter.sender].append(letter.message)
        post = self._gate.guard(self._engine.run_step, self._step, shard, beat, inbox)
        return [] if post is None else [_Sent(beat, shard, post)], self.RETAIN

    def snapshot(self) -> None:
        """Nothing: the feed checkpoints events, and a restart folds them again."""


class _Gate:
    """Lets one tick at a time into the flow, and ends the flow in good order when anything in it fails.

    An error that reaches Bytewax on a worker thread comes out as a panic, with its message lost.
    """

    def __init__(self, engine: Engine, feed: Feed | None) -> None:
        self._engine, self._feed = engine, feed
        self._idle = threading.Event()
        self._idle.set()
        self.failure: BaseException | None = None

    def guard(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except StopIteration:
            raise
        except BaseException as error:
            self.failure = self.failure or error
            return None

    def admit(self) -> list[tuple[str, _Sent]]:
        if self.failure or self._feed is None:
            raise StopIteration
        tick = self.guard(self._feed.next_tick) if self._idle.is_set() else None
        admitted = None if tick is None else self.guard(self._engine.admit, tick)
        if admitted is None:
            return []
        self._idle.clear()
        return [("", _Sent(admitted[0], 0, admitted[1]))]

    def finish(self, outcome: Outcome) -> None:
        assert self._feed is not None
        self.guard(self._feed.finished, outcome)
        self._idle.set()


class _Partition(StatelessSourcePartition[Any]):
    def __init__(self, gate: _Gate | None) -> None:
        self._gate = gate

    def next_batch(self) -> list[tuple[str, _Sent]]:
        if self._gate is None:
            raise StopIteration
        return self._gate.admit()


class _Source(DynamicSource[Any]):
    """The feed, on worker 0, where the last step and so its outcomes are too."""

    def __init__(self, gate: _Gate) -> None:
        self._gate = gate

    def build(self, step_id: str, worker_index: int, worker_count: int) -> _Partition:
        return _Partition(self._gate if worker_index == 0 else None)
