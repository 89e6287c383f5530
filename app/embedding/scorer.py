"""An engine that runs on its caller's thread."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ..config.settings import Settings
from ..jobs.assembly import awards_of, build_engine
from ..operators.alerts.tracker import NONE_DROPPED, Dropped
from ..operators.catalog.catalog import Catalog
from ..operators.catalog.settings import CatalogSettings
from ..operators.engine.ticks import Alert, Mode, Outcome, Tick
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.rising.settings import RisingSettings
from ..operators.settings import ScoringSettings
from ..state.links.events import Awards, Events, Subjects
from ..stream.formats.settings import ReadSettings
from ..stream.live.watermark import Watermark
from ..stream.runtime.settings import WorkerSettings

SECTIONS = (ReadSettings, ScoringSettings, PerceptiveSettings, RisingSettings, CatalogSettings)


def embedded_settings(keywords: Mapping[str, Any]) -> Settings:
    return Settings(SECTIONS, keywords).with_defaults(WorkerSettings)  # there is one thread


class Scorer:
    """Its clock is that of a live run. Each tick waits for the side branches, so nothing is left running."""

    def __init__(
        self,
        settings: Settings,
        sent: Iterable[Alert] = (),
        models: Mapping[str, bytes] | None = None,
        dropped: Dropped = NONE_DROPPED,
        more_awards: Iterable[Awards] = (),
        catalog: Catalog | None = None,
    ) -> None:
        self.engine = build_engine(settings, alerts=sent, models=models, live=True, dropped=dropped, catalog=catalog)
        self._until_ns = settings[ScoringSettings].range_ns[1]
        self._watermark = Watermark()
        with awards_of(settings) as awards:
            self._first_awards = Awards.join([each for each in (awards(), *more_awards) if each])

    @property
    def now_ns(self) -> int:
        return self._watermark.now_ns

    @property
    def recent_ns(self) -> list[int]:
        return self._watermark.recent_ns

    def now_ns_after(self, times_ns: list[int]) -> int:
        """What a tick with events of these times would set the clock to."""
        return self._watermark.foreseen(np.array(times_ns, np.int64))

    def models(self) -> dict[str, bytes]:
        return {branch.name: branch.save() for branch in self.engine.branches}

    def restore(self, ticks: Callable[[Awards | None], Iterable[Tick]]) -> None:
        """Folds in what an earlier run stored. `ticks` is given the awards known so far."""
        awards, self._first_awards = self._first_awards, None
        for tick in ticks(awards):
            self.engine.advance(tick)
            self._observe(tick.events)
            self._watermark = Watermark(tick.now_ns, self._watermark.recent_ns)

    def advance(
        self,
        events: Events | None = None,
        awards: Awards | None = None,
        mode: Mode = Mode.SCORE,
        last: bool = False,
        erase: Subjects | None = None,
    ) -> Outcome:
        if self._first_awards:
            self.engine.advance(Tick(mode=Mode.RESTORE, awards=self._first_awards))
            self._first_awards = None
        self._observe(events)
        if last:
            self._watermark.finish()
        else:
            self._watermark.advance()
        now_ns = self._watermark.now_ns
        return self.engine.advance(Tick(events, now_ns, mode, awards=awards, erase=erase, last=last, settle=True))

    def _observe(self, events: Events | None) -> None:
        if events:
            self._watermark.observe(events.time_ns[events.time_ns < self._until_ns])
