"""The last minutes of throughput and lag, so that a page just opened has something to draw."""

import asyncio
import math
import time
from collections import deque
from typing import NamedTuple

from ..pages.figures import ACCENT, BLUE, Figure, axis, figure, line
from .query_executor import Health

_EVERY_S = 2
_SAMPLES = 290  # just under ten minutes


class Sample(NamedTuple):
    at_s: float
    events_per_second: float
    lag: int


class ThroughputHistory:
    def __init__(self, health: Health) -> None:
        self._health = health
        self._samples = deque[Sample](maxlen=_SAMPLES)

    async def keep_sampling(self) -> None:
        while True:
            summary = self._health.summary()
            self._samples.append(Sample(time.monotonic(), summary["events_per_second"], summary["lag"]))
            await asyncio.sleep(_EVERY_S)

    def figures(self) -> dict[str, Figure]:
        now_s, samples = time.monotonic(), self._samples.copy()
        ages_s = [round(now_s - sample.at_s) for sample in samples]
        span_min = math.ceil(max([1, *ages_s]) / 60)

        def trend(values: list[float], color: str) -> Figure:
            stroke = line("", ages_s, values, color, hovertemplate="%{y:,}, %{x} s ago<extra></extra>")
            plain: Figure = {"fixedrange": True, "automargin": False, "tickangle": 0, "tickfont": {"size": 11}}
            ends: Figure = {"tickvals": [60 * span_min, 0], "ticktext": [f"{span_min} min", "now"], "showgrid": False}
            return figure(
                [stroke],
                axis(range=[60 * span_min, 0], **ends, **plain),
                axis(range=[0, 1.15 * max([10, *values])], nticks=4, tickformat="~s", **plain),
                margin={"l": 32, "r": 12, "t": 6, "b": 20},
                height=96,
            )

        return {
            "throughput": trend([round(sample.events_per_second) for sample in samples], ACCENT),
            "lag": trend([sample.lag for sample in samples], BLUE),
        }
