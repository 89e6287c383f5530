"""A Bytewax source on every worker, which gives one batch for each tick that orders one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.inputs import DynamicSource, StatelessSourcePartition

from ...operators.engine.envelopes import SHARE, Envelope
from ...operators.engine.ticks import Source, SourceOrder
from .placement import Addressed, Once


def through_sources(
    flow: Dataflow,
    fed: Stream[Addressed],
    keys: list[str],
    on_failure: Callable[[BaseException], None],
    standing: Mapping[int, Source],
) -> Stream[Addressed]:
    """The feed's envelopes, with what a worker's source has fetched in place of each order.

    So a source gets no further ahead of the flow than its own buffer allows. One that an order opens ends at the
    first tick with no order for it. Those that are `standing`, by worker, last as long as the feed and are not closed.
    """
    partitions = {key: _Partition(key, on_failure, standing.get(worker)) for worker, key in enumerate(keys)}
    # Bytewax tells a key that the feed has ended only if that key has had an item.
    woken = op.input("workers", flow, Once([(key, None) for key in keys]))
    keyed = op.map("keyed_orders", op.merge("orders_inbox", fed, woken), lambda item: (item[0], item))
    unordered = op.stateful_batch("orders", keyed, partial(_Ordering, partitions))
    return op.merge("fetched", unordered, op.input("sources", flow, _Sources(list(partitions.values()))))


class _Partition(StatelessSourcePartition[Addressed]):
    def __init__(self, key: str, on_failure: Callable[[BaseException], None], standing: Source | None) -> None:
        self._key, self._on_failure = key, on_failure
        self._source, self.is_standing = standing, standing is not None
        self.waiting: tuple[Envelope, SourceOrder] | None = None
        self.is_over = False

    def next_batch(self) -> list[Addressed]:
        if self.waiting is None:
            if self.is_over:
                self.close()
                raise StopIteration
            return []
        envelope, order = self.waiting
        try:
            if self._source is None:
                assert order.open, "the first order opens a source"
                self._source = order.open()
            if (fetched := self._source.fetch(order.news)) is None:
                return []
            envelope = replace(envelope, messages=envelope.messages | {SHARE: fetched})
        except BaseException as error:
            self._on_failure(error)
            envelope = replace(envelope, error=error)
        self.waiting = None
        return [(self._key, envelope)]

    def close(self) -> None:
        if (source := self._source) and not self.is_standing:
            self._source = None
            source.close()


class _Sources(DynamicSource[Addressed]):
    def __init__(self, partitions: list[_Partition]) -> None:
        self._partitions = partitions

    def build(self, step_id: str, worker_index: int, worker_count: int) -> _Partition:
        return self._partitions[worker_index]


class _Ordering(op.StatefulBatchLogic[tuple[str, Envelope | None], Envelope, None]):
    """Hands orders to the source on its own worker, and lets other envelopes pass."""

    _partition: _Partition

    def __init__(self, partitions: dict[str, _Partition], _resume_state: None) -> None:
        self._partitions = partitions

    def on_batch(self, values: list[tuple[str, Envelope | None]]) -> tuple[Iterable[Envelope], bool]:
        self._partition, passed = self._partitions[values[0][0]], []
        for envelope in (envelope for _, envelope in values if envelope):
            if isinstance(share := envelope.messages.get(SHARE), SourceOrder):
                self._partition.waiting = envelope, share
            else:
                self._partition.is_over = not self._partition.is_standing
                passed.append(envelope)
        return passed, self.RETAIN

    def on_eof(self) -> tuple[Iterable[Envelope], bool]:
        self._partition.is_over = True
        return (), self.DISCARD

    def snapshot(self) -> None:
        """Nothing, as for every step."""
