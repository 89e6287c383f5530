"""The engine's steps as one Bytewax dataflow, for replays, backtests and live runs alike.

An item is a whole message of one tick. The feed gives a tick only when the last has come out, which is the
back-pressure that Bytewax lacks between workers.
"""

import os
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.errors import BytewaxRuntimeError
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.run import cli_main

from ...operators.engine.graph import Engine
from ...operators.engine.ticks import Mode, Outcome
from ...operators.engine.wiring import Step
from ...state.errors import FirstlightError
from .envelopes import Envelope, Keyed, Sent, address
from .feed import Feed
from .placement import CallSink, worker_keys
from .settings import WorkerSettings
from .sources import through_sources

_EPOCH = timedelta(days=36_500)  # in effect one, since worker 0 spins while an epoch waits for a tick to come out


def run_dataflow(engine: Engine, feed: Feed | None, cluster: WorkerSettings | None = None) -> None:
    """Run until the feed ends, with a worker for each of the engine's shards, and then close the engine.

    In a cluster the workers are spread evenly over its processes, and only process 0 has a feed.
    """
    # Bytewax would otherwise serve an unauthenticated API on every interface.
    os.environ.pop("BYTEWAX_DATAFLOW_API_ENABLED", None)
    gate = _Gate(engine, feed)
    placing: dict[str, Any] = {"workers_per_process": engine.shards}
    if cluster and cluster.peers:
        placing = {"workers_per_process": cluster.workers, "process_id": cluster.process_id, "addresses": cluster.peers}
    try:
        cli_main(_flow(engine, gate), epoch_interval=_EPOCH, **placing)
    except BaseException as error:  # a broken connection is a Rust panic, which is no Exception
        cause = error.__cause__ if isinstance(error, BytewaxRuntimeError) and error.__cause__ else error
        if "addresses" in placing and not isinstance(cause, KeyboardInterrupt):
            cause = FirstlightError("lost the other processes, or could not listen on this one's address")
        gate.fail(cause)
    engine.close()
    if gate.failure:
        raise gate.failure


def _flow(engine: Engine, gate: "_Gate") -> Dataflow:
    flow, keys = Dataflow("firstlight"), worker_keys(engine.shards)
    streams: dict[Step[Any], Stream[Keyed]] = {engine.feed: op.input("feed", flow, _Feeding(gate))}
    for step in engine.steps:
        sent = [
            op.flat_map_batch(f"{sender.name}_to_{step.name}", streams[sender], partial(address, sender, step, keys))
            for sender in dict.fromkeys(edge.sender for edge in step.edges if edge)
        ]
        inbox = op.merge(f"{step.name}_inbox", *sent) if len(sent) > 1 else sent[0]
        if step is engine.steps[0]:
            inbox = through_sources(flow, inbox, keys, gate.fail)
        streams[step] = op.stateful_batch(step.name, inbox, partial(_Barrier, engine, step, gate))
    op.output("outcome", streams[engine.steps[-1]], CallSink(lambda _worker, keyed: gate.finish(keyed[1].output)))
    return flow


class _Barrier(op.StatefulBatchLogic[Envelope, Sent, None]):
    """Runs one shard of a step once it has the tick's envelope from every shard that it waits on."""

    def __init__(self, engine: Engine, step: Step[Any], gate: "_Gate", _resume_state: None) -> None:
        self._engine, self._step, self._gate = engine, step, gate
        senders = {(edge.sender, shard) for edge in step.edges if edge for shard in edge.senders_of(0)}
        self._expected = {mode: sum(sender.runs_in(mode) for sender, _ in senders) for mode in Mode}
        self._envelopes: list[Envelope] = []

    def on_batch(self, values: list[Envelope]) -> tuple[Iterable[Sent], bool]:
        self._envelopes += values
        if len(self._envelopes) < self._expected[values[0].header.mode]:
            return (), self.RETAIN
        envelopes, self._envelopes = sorted(self._envelopes, key=lambda envelope: envelope.sender_shard), []
        return [Sent(envelopes[0].header, envelopes[0].shard, self._run(envelopes))], self.RETAIN

    def _run(self, envelopes: list[Envelope]) -> Any:
        header, shard = envelopes[0].header, envelopes[0].shard
        inbox: list[list[Any]] = [[] for _ in self._step.edges]
        try:
            for envelope in envelopes:
                assert envelope.header.number == header.number, "two ticks are in flight"
                if isinstance(envelope.messages, BaseException):
                    raise envelope.messages
                for edge, message in envelope.messages.items():
                    inbox[edge].append(message)
            return self._engine.run_step(self._step, shard, header, inbox)
        except BaseException as error:
            self._gate.fail(error)
            return error

    def snapshot(self) -> None:
        """Nothing: the feed checkpoints events, and a restart folds them again."""


class _Gate(StatelessSourcePartition[Keyed]):
    """Lets one tick at a time into the flow, and ends the flow in good order when anything in it has failed."""

    def __init__(self, engine: Engine, feed: Feed | None) -> None:
        self.engine, self._feed = engine, feed
        self._in_flight = False
        self.failure: BaseException | None = None

    def next_batch(self) -> list[Keyed]:
        if self.failure or self._feed is None:
            raise StopIteration
        try:
            if self._in_flight or (tick := self._feed.next_tick()) is None:
                return []
            header, admitted = self.engine.admit(tick)
        except BaseException as error:
            self.failure = None if isinstance(error, StopIteration) else error
            raise StopIteration from None
        self._in_flight = True
        return [("feed", Sent(header, 0, admitted))]

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error

    def finish(self, outcome: Outcome | BaseException) -> None:
        self._in_flight = False
        try:
            if self._feed and not isinstance(outcome, BaseException):
                self._feed.finished(outcome)
        except BaseException as error:
            self.failure = error


class _Feeding(DynamicSource[Keyed]):
    """The feed, on worker 0, where the last step and so its outcomes are too."""

    def __init__(self, gate: _Gate) -> None:
        self._gate = gate

    def build(self, step_id: str, worker_index: int, worker_count: int) -> _Gate:
        return self._gate if worker_index == 0 else _Gate(self._gate.engine, None)
