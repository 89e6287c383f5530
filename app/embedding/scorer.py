"""An engine that runs on its caller's thread."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..config.settings import Settings
from ..jobs.assembly import awards_of, build_engine
from ..operators.engine.ticks import Alert, Mode, Outcome, Tick
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.rising.settings import RisingSettings
from ..operators.settings import ScoringSettings
from ..state.links.events import EARLIEST_NS, Awards, Events
from ..stream.formats.settings import ReadSettings
from ..stream.runtime.settings import WorkerSettings

SECTIONS = (ReadSettings, ScoringSettings, PerceptiveSettings, RisingSettings)


def embedded_settings(keywords: Mapping[str, Any]) -> Settings:
    Settings(SECTIONS, keywords)  # refuses the settings of workers, as there is one thread
    return Settings([*SECTIONS, WorkerSettings], keywords)


class Scorer:
    """Its clock is the newest event time so far. Each tick waits for the side branches, so nothing is left running."""

    def __init__(
        self, settings: Settings, sent: Iterable[Alert] = (), models: Mapping[str, bytes] | None = None
    ) -> None:
        self.engine = build_engine(settings, alerts=sent, models=models, live=True)
        self._until_ns = settings[ScoringSettings].window_ns[1]
        self._now_ns = EARLIEST_NS
        with awards_of(settings) as awards:
            self._first_awards = awards()

    def advance(
        self, events: Events | None = None, awards: Awards | None = None, mode: Mode = Mode.SCORE, last: bool = False
    ) -> Outcome:
        if self._first_awards:
            self.engine.advance(Tick(mode=Mode.RESTORE, awards=self._first_awards))
            self._first_awards = None
        if events:
            self._now_ns = int(events.time_ns.max(initial=self._now_ns, where=events.time_ns < self._until_ns))
        return self.engine.advance(Tick(events, self._now_ns, mode, awards=awards, last=last, settle=True))
