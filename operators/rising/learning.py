"""One key: learns from the shards' examples, and gives them the model as it stood at each moment of the tick."""

import logging
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...state.links.events import EARLIEST_NS
from ...state.native.arrays import Array
from ...state.rising.editions import EDITION
from ...state.rising.examples import Examples, in_order
from ...state.rising.features import Scaling, standardized
from ...state.rising.peers import Peers
from ..engine.messages import TickHeader
from ..engine.ticks import Mode
from . import saved
from .alerts import RisingAlerts
from .measuring import ExampleNews
from .model import RisingModel

_log = logging.getLogger(__name__)


class Learned(NamedTuple):
    scales: Array
    editions: Array
    bars: Array
    """These three have a row for each change, with the time after which it holds."""
    resumed: saved.SavedForecasts | None
    due_items: list[str]
    """Their alerts are to be resolved."""


class LearningStep:
    def __init__(self, question: saved.Question, alerts: RisingAlerts) -> None:
        self._question, self._alerts, self._clock_ns = question, alerts, EARLIEST_NS
        self._examples, self._scaling, self._peers = Examples(), Scaling(), Peers()
        self._to_resume: saved.SavedForecasts | None = None

    @cached_property
    def model(self) -> RisingModel:
        """Made on first use, so that only the process that learns imports river."""
        return RisingModel()

    def restore(self, model: bytes | None) -> None:
        self._to_resume = None if model is None else saved.decode(model, self._question)

    def __call__(self, header: TickHeader, shards: list[ExampleNews]) -> Learned:
        self._clock_ns, examples = shards[0].clock_ns, self._examples
        new, resumed = in_order([news.new for news in shards]), self._take_saved(header)
        if resumed:
            earlier = bisect_right(new["time_ns"], resumed.clock_ns)
            self._add(new[:earlier])
            saved.reinstate_examples(resumed, examples, self._scaling)
            self.model, new = RisingModel(resumed.model), new[earlier:]
            self._alerts.announced_ns = resumed.announced_ns
        scales = self._add(new)
        closed = examples.close(in_order([news.outcomes for news in shards]))
        if resumed:
            examples.take(max(bisect_right(closed["closes_ns"], resumed.clock_ns) - resumed.unlearned, 0))
        bars = self._peers.advance(closed["time_ns"], closed["gained"])
        due_items = self._alerts.due(self._clock_ns) if header.mode is Mode.SCORE else []
        return Learned(scales, self._learn(), bars, resumed, due_items)

    def save(self, forecasts: list[Array]) -> bytes:
        """From each shard's `saved.newest`."""
        parts = self._clock_ns, self._alerts.announced_ns, self.model.state(), self._scaling, self._examples, forecasts
        return saved.encode(self._to_resume or saved.capture(self._question, *parts))

    def _take_saved(self, header: TickHeader) -> saved.SavedForecasts | None:
        """Only once the shards fold the stored links."""
        if not (header.mode is Mode.SCORE or header.last):
            return None
        state, self._to_resume = self._to_resume, None
        if state and state.clock_ns > header.now_ns:
            _log.warning("the saved model of forecasts will be rebuilt from the stored events: the clock was set back")
            return None
        return state

    def _add(self, new: Array) -> Array:
        """Returns the scales."""
        measures = new["measures"].copy()
        scales = self._scaling.advance(new["time_ns"], measures)
        self._examples.add(new, standardized(measures, new["time_ns"], scales))
        return scales

    def _learn(self) -> Array:
        """Every full training round. Returns the editions."""
        editions = [self.model.edition(EARLIEST_NS)]
        while len(self._examples.closed) >= self.model.round_size:
            batch = self._examples.take(self.model.round_size)
            growth = (int(batch["clock"][-1]) + 1) / (int(batch["clock"][0]) + 1)
            self.model.learn(np.ascontiguousarray(batch["features"]), batch["gained"], growth)
            editions.append(self.model.edition(int(batch["closes_ns"][-1])))
        return np.array(editions, EDITION)
