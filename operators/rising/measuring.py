"""Keyed by item: measures the new forecasts, and picks out those that the model learns from."""

from typing import NamedTuple

import numpy as np

from ...state.native.arrays import Array
from ...state.rising.examples import MEASURED, OUTCOME
from ...state.rising.features import MEASURES, measure, note_adoptions
from ...state.rising.usual import example_shares
from ..engine.messages import TickHeader
from .shard import ForecastShard
from .standing import Reply, placed
from .triggers import Work


class ExampleNews(NamedTuple):
    new: Array
    outcomes: Array
    clock_ns: int


class Measured(NamedTuple):
    examples: ExampleNews
    measures: Array
    """Of all the new forecasts."""


class MeasuringStep:
    def __init__(self, shard: ForecastShard) -> None:
        self._store = shard.store

    def __call__(self, header: TickHeader, works: list[Work], replies: list[Reply], usual: list[Array]) -> Measured:
        (work,), store, records = works, self._store, self._store.records
        clocks = np.full(len(work.places), sum(reply.links_before for reply in replies))
        for reply in replies:
            clocks += reply.earlier_links
        idle, standing, evidence = zip(*(reply.answers for reply in replies), strict=True)
        note_adoptions(records.adoptions.reshape(-1), work.places, clocks, placed(idle, work.adoption_rows))

        measures, new = np.empty((len(work.new), len(MEASURES)), np.float32), np.empty(0, MEASURED)
        if len(work.new):
            measure(records, work.new, placed(standing, work.trigger_rows), store.horizon_ns, measures)
            records.evidence[work.new] = placed(evidence, work.trigger_rows).reshape(len(work.new), -1)
            new = self._examples(work.new, measures, usual[0])
        closed = store.forecasts[work.closed]
        outcomes = closed.take(np.flatnonzero(closed["example"]))[list(OUTCOME.names or ())].astype(OUTCOME)
        return Measured(ExampleNews(new, outcomes, store.clock_ns), measures)

    def _examples(self, rows: Array, measures: Array, usual: Array) -> Array:
        """They are drawn by the hash of the item's id."""
        records = self._store.records
        forecasts = records.forecasts.take(rows)
        drawn = np.flatnonzero(forecasts["hash"] / 2**64 <= example_shares(usual, forecasts["time_ns"]))
        records.forecasts["example"][rows[drawn]] = True
        examples = np.empty(len(drawn), MEASURED)
        examples["time_ns"], examples["hash"] = forecasts["time_ns"][drawn], forecasts["hash"][drawn]
        examples["clock"] = records.adoptions["clock"][forecasts["item"][drawn], -1]
        examples["measures"] = measures.take(drawn, axis=0)
        return examples
