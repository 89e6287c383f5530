"""A side stream of the dataflow, which takes questions from worker 0 to other processes and brings the answers back.

Both travel already pickled, so that one that cannot be is an error for its asker rather than a panic in Bytewax.
"""

import itertools
import logging
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition

from ...operators.engine.questions import Answer, Question, Questions, StoppedError
from ...operators.engine.wire import dumps
from ...state.errors import FirstlightError
from .placement import CallSink, Once, worker_keys
from .settings import WorkerSettings

_log = logging.getLogger(__name__)

_THREADS = 3  # for each shard, so that a long search holds up no other question
_PATIENCE_S = 0.003  # a worker waits this long for an answer, and then goes on with its ticks
_POLL = timedelta(milliseconds=1)


class _Parcel(NamedTuple):
    number: int
    shard: int
    pickled: bytes


@contextmanager
def carrying_questions(
    flow: Dataflow, questions: Questions, cluster: WorkerSettings | None, is_over: Callable[[], bool]
) -> Iterator[None]:
    """Adds the stream to a cluster's flow, which is to be run in the block. It ends when the feed `is_over`."""
    if not (cluster and cluster.peers):
        yield
        return
    keys = worker_keys(cluster.shards)
    with closing(_Courier(questions, keys, cluster.workers, is_over)) as courier:
        answers = op.stateful_batch("answering", op.input("questions", flow, courier), partial(_Answering, questions))
        addressed = op.map("answers_to_worker_0", answers, lambda keyed: (keys[0], keyed[1]))
        arrived = op.stateful_map("answers_inbox", addressed, lambda _state, parcel: (None, parcel))
        op.output("answers", arrived, CallSink(lambda _worker, keyed: courier.deliver(keyed[1])))
        yield


class _Courier(DynamicSource[tuple[str, _Parcel]], StatelessSourcePartition[tuple[str, _Parcel]]):
    """Any thread may `send`. Worker 0 takes the questions from there, and delivers the answers."""

    def __init__(self, questions: Questions, keys: list[str], own_workers: int, is_over: Callable[[], bool]) -> None:
        self._questions, self._keys, self._own_workers, self._is_over = questions, keys, own_workers, is_over
        self._lock, self._numbers, self._is_closed = threading.Lock(), itertools.count(), False
        self._unsent: list[_Parcel] = []
        self._awaited: dict[int, Future[Any]] = {}

    def reaches(self, shard: int) -> bool:
        return shard >= self._own_workers

    def send(self, shard: int, question: Question[Answer | Future[Answer]]) -> Future[Answer]:
        parcel, answer = _Parcel(next(self._numbers), shard, dumps(question)), Future[Answer]()
        with self._lock:
            if self._is_closed:
                raise StoppedError
            self._unsent.append(parcel)
            self._awaited[parcel.number] = answer
        return answer

    def build(self, step_id: str, worker_index: int, worker_count: int) -> StatelessSourcePartition[Any]:
        if worker_index:
            return Once([])
        # Not sooner, or a question would wait for the other processes to start. Until now every shard was empty.
        self._questions.courier = self
        return self

    def next_batch(self) -> list[tuple[str, _Parcel]]:
        if self._is_over():
            raise StopIteration
        with self._lock:
            parcels, self._unsent = self._unsent, []
        return [(self._keys[parcel.shard], parcel) for parcel in parcels]

    def close(self) -> None:
        with self._lock:
            self._is_closed, awaited, self._awaited = True, self._awaited, {}
        for answer in awaited.values():
            answer.set_exception(StoppedError())

    def deliver(self, parcel: _Parcel) -> None:
        with self._lock:
            answer = self._awaited.pop(parcel.number, None)
        if answer is None:
            return
        if isinstance(value := pickle.loads(parcel.pickled), Exception):
            answer.set_exception(value)
        else:
            answer.set_result(value)


class _Answering(op.StatefulBatchLogic[_Parcel, _Parcel, None]):
    """Answers on other threads, so that a question that may overlap a tick delays none."""

    def __init__(self, questions: Questions, _resume_state: None) -> None:
        self._shards = questions.shards
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="answering")
        self._under_way: dict[Future[Any], _Parcel] = {}

    def on_batch(self, values: list[_Parcel]) -> tuple[Iterable[_Parcel], bool]:
        begun = {self._threads.submit(self._answer, parcel): parcel for parcel in values}
        self._under_way |= begun
        wait(begun, _PATIENCE_S)
        return self.on_notify()

    def notify_at(self) -> datetime | None:
        return datetime.now(UTC) + _POLL if self._under_way else None

    def on_notify(self) -> tuple[Iterable[_Parcel], bool]:
        answers = []
        while done := [each for each in self._under_way if each.done()]:
            for each in done:
                parcel = self._under_way.pop(each)
                if not each.exception() and isinstance(each.result(), Future):
                    self._under_way[each.result()] = parcel
                else:
                    answers.append(parcel._replace(pickled=_pickled(each, parcel.shard)))
        return answers, self.RETAIN

    def on_eof(self) -> tuple[Iterable[_Parcel], bool]:
        self._threads.shutdown(cancel_futures=True)
        return (), self.DISCARD

    def snapshot(self) -> None:
        """Nothing, as for every step."""

    def _answer(self, parcel: _Parcel) -> Any:
        return pickle.loads(parcel.pickled)(self._shards[parcel.shard])


def _pickled(answer: Future[Any], shard: int) -> bytes:
    try:
        return dumps(answer.result())
    except FirstlightError as error:
        return dumps(error)
    except Exception as error:
        _log.exception("Shard %d could not answer", shard)
        return dumps(RuntimeError(f"shard {shard} could not answer: {error!r}"))
