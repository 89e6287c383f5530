"""The engine's steps as one Bytewax dataflow, for replays, backtests and live runs alike.

An item is an envelope: all that one worker has for another in one round of a tick. The feed gives a tick only when the
last has come out, which is the back-pressure that Bytewax lacks between workers.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.errors import BytewaxRuntimeError
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.run import cli_main

from ...operators.engine.envelopes import Envelope
from ...operators.engine.graph import Engine
from ...operators.engine.ticks import Outcome, Source
from ...state.errors import FirstlightError
from .feed import Feed
from .placement import Addressed, worker_keys
from .questions import carrying_questions
from .settings import WorkerSettings
from .sources import through_sources
from .thread_state import HoldingThreadState

_EPOCH = timedelta(days=36_500)  # in effect one, since worker 0 spins while an epoch waits for a tick to come out
# Processes whose flows differ in length cannot talk, not even to say that their settings differ. Idle rounds are free.
_CLUSTER_ROUNDS = 20


def run_dataflow(
    engine: Engine,
    feed: Feed | None,
    cluster: WorkerSettings | None = None,
    sources: Mapping[int, Source] | None = None,
) -> None:
    """Run until the feed ends, with a worker for each of the engine's shards, and then close the engine.

    In a cluster the workers are spread evenly over its processes, and only process 0 has a feed. `sources` are
    those that this process's workers start with.
    """
    # Bytewax would otherwise serve an unauthenticated API on every interface.
    os.environ.pop("BYTEWAX_DATAFLOW_API_ENABLED", None)
    gate = _Gate(engine, feed)
    placing: dict[str, Any] = {"workers_per_process": engine.shards}
    rounds = engine.rounds.last
    if cluster and cluster.peers:
        rounds = max(rounds, _CLUSTER_ROUNDS)
        placing = {"workers_per_process": cluster.workers, "process_id": cluster.process_id, "addresses": cluster.peers}
    try:
        flow = _flow(engine, gate, sources or {}, rounds)
        with carrying_questions(flow, engine.questions, cluster if engine.is_live else None, lambda: gate.is_over):
            cli_main(flow, epoch_interval=_EPOCH, **placing)
    except BaseException as error:  # a broken connection is a Rust panic, which is no Exception
        cause = error.__cause__ if isinstance(error, BytewaxRuntimeError) and error.__cause__ else error
        if "addresses" in placing and not isinstance(cause, KeyboardInterrupt):
            cause = FirstlightError("lost the other processes, or could not listen on this one's address")
        gate.fail(cause)
    engine.close()
    if gate.failure:
        raise gate.failure


def _flow(engine: Engine, gate: "_Gate", sources: Mapping[int, Source], rounds: int) -> Dataflow:
    """A chain of exchanges, as long as a tick can have rounds. One that skips rounds ends sooner along it."""
    flow, keys = Dataflow("firstlight"), worker_keys(engine.shards)
    fed = op.map("addressed", op.input("feed", flow, _Feeding(gate)), lambda each: (keys[each.shard], each))
    envelopes = through_sources(flow, fed, keys, gate.fail, sources)
    for number in range(1, rounds + 1):
        sent = op.stateful_batch(f"round_{number}", envelopes, partial(_Round, gate))
        envelopes = op.flat_map_batch(f"sent_{number}", sent, partial(_addressed, keys))
    op.output("end", envelopes, HoldingThreadState())  # nothing gets here but a late error
    return flow


def _addressed(keys: list[str], sent: list[Addressed]) -> list[Addressed]:
    return [(keys[envelope.shard], envelope) for _, envelope in sent]


class _Round(op.StatefulBatchLogic[Envelope, Envelope, None]):
    def __init__(self, gate: "_Gate", _resume_state: None) -> None:
        self._gate = gate

    def on_batch(self, values: list[Envelope]) -> tuple[Iterable[Envelope], bool]:
        return [sent for envelope in values for sent in self._gate.deliver(envelope)], self.RETAIN

    def snapshot(self) -> None:
        """Nothing: the feed checkpoints events, and a restart folds them again."""


class _Gate(StatelessSourcePartition[Envelope]):
    """Lets one tick at a time into the flow, and ends the flow in good order when anything in it has failed."""

    def __init__(self, engine: Engine, feed: Feed | None) -> None:
        self.engine, self._feed = engine, feed
        self._in_flight = self._has_ended = False
        self._failed_workers: set[int] = set()
        self.failure: BaseException | None = None

    @property
    def is_over(self) -> bool:
        return self._has_ended or self.failure is not None

    def next_batch(self) -> list[Envelope]:
        if self.is_over or self._feed is None:
            raise StopIteration
        try:
            if self._in_flight or (tick := self._feed.next_tick()) is None:
                return []
            envelopes = self.engine.admit(tick)
        except BaseException as error:
            self._has_ended, self.failure = True, None if isinstance(error, StopIteration) else error
            raise StopIteration from None
        self._in_flight = True
        return envelopes

    def deliver(self, envelope: Envelope) -> list[Envelope]:
        """On the receiver's thread. A worker that fails, or hears of a failure, tells all others and does no more."""
        if envelope.shard in self._failed_workers:
            return []
        try:
            return self.engine.workers[envelope.shard].receive(envelope, self._finish)
        except BaseException as error:
            self.fail(error)
            self._failed_workers.add(envelope.shard)
            return [replace(envelope, shard=shard, messages={}, error=error) for shard in range(self.engine.shards)]

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error

    def _finish(self, outcome: Outcome) -> None:
        assert self._feed
        self._feed.finished(outcome)
        self._in_flight = False


class _Feeding(DynamicSource[Envelope]):
    """The feed, on worker 0, where the last step and so its outcomes are too."""

    def __init__(self, gate: _Gate) -> None:
        self._gate = gate

    def build(self, step_id: str, worker_index: int, worker_count: int) -> _Gate:
        return self._gate if worker_index == 0 else _Gate(self._gate.engine, None)
