"""Steps that run on a thread beside each worker, and so may trail the tick.

Their messages are promises. Within a process those pass as they are; one that leaves the process is waited for.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Concatenate, Generic, cast

from ..engine.messages import TickHeader
from ..engine.wiring import Graph, Inputs, Message, Output, Step, whole


@dataclass(frozen=True)
class Promise:
    """A message: a part of a step's output, which may not be ready."""

    output: Future[Any]
    pick: Callable[[Any], Any] = whole

    def get(self) -> Any:
        return self.pick(self.output.result())

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _kept, (self.get(), None)
        except Exception as error:  # it would come out of Bytewax as a panic, with no message
            return _kept, (None, error)


def _kept(message: Any, error: Exception | None) -> Promise:
    output = Future[Any]()
    output.set_result(message) if error is None else output.set_exception(error)
    return Promise(output)


class DeferredStep(Generic[Output]):
    """Makes edges as a `Step` does, but only for other deferred steps, and with no message that is None."""

    def __init__(self, step: Step[Future[Output]], workers: int) -> None:
        self.step, self._workers = step, workers

    def to_all(self, pick: Callable[[Output], Message]) -> list[Message]:
        return cast(list[Message], self.step.to_all(lambda output: Promise(output, pick)))

    def by_shard(self, pick: Callable[[Output], Sequence[Message]]) -> list[Message]:
        picks = [partial(lambda shard, output: pick(output)[shard], shard) for shard in range(self._workers)]
        return cast(list[Message], self.step.by_shard(lambda output: [Promise(output, each) for each in picks]))

    def local(self, pick: Callable[[Output], Message]) -> list[Message]:
        return cast(list[Message], self.step.local(lambda output: Promise(output, pick)))


class DeferredGraph:
    """A thread takes its jobs in the order of ticks and steps, so a job waits only for earlier ones."""

    def __init__(self, graph: Graph, threads: Sequence[Executor]) -> None:
        self._graph, self._threads = graph, threads

    def add(
        self,
        name: str,
        shards: Sequence[Callable[Concatenate[TickHeader, Inputs], Output]],
        *edges: Inputs.args,
        **_: Inputs.kwargs,
    ) -> DeferredStep[Output]:
        """Later ticks may be under way as these run. Of the engine's state they may read ids, and nothing else."""
        deferred = [partial(_defer, *pair) for pair in zip(self._threads, shards, strict=False)]
        return DeferredStep(self._graph.add(name, deferred, *edges), len(self._threads))


def _defer(thread: Executor, step: Callable[..., Output], header: TickHeader, *inboxes: list[Any]) -> Future[Output]:
    return thread.submit(lambda: step(header, *map(_awaited, inboxes)))


def _awaited(messages: Iterable[Any]) -> list[Any]:
    return [message.get() if isinstance(message, Promise) else message for message in messages]
