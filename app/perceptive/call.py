"""`firstlight.evaluate_perceptive`."""

import os
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from ..config import sections
from ..config.settings import Settings
from ..jobs.assembly import awards_of
from ..jobs.sources import Reading
from ..operators.links.admission import Admission
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.perceptive.views import warn_of_idle_awards
from ..operators.settings import ScoringSettings
from ..output.console import Progress, no_progress
from ..state.errors import FirstlightError
from ..state.ids.interner import Interner
from ..state.links.events import Events, Numbered
from .evaluation import evaluate


def evaluate_perceptive(source: Any, awards: str | os.PathLike[str], **settings: Any) -> dict[str, Any]:
    """How well high perceptibility can be predicted on a log, and the paper's comparisons, as plain JSON.

    `source` and `settings` are as for `replay`. Raises `FirstlightError` for anything that the caller can put right.
    """
    validated = Settings(sections.REPLAY, settings | {"awards": awards})
    with closing(Reading(source, validated)) as reading:
        result = evaluate_batches(reading, validated)
    warn_of_idle_awards(result["summary"], log_has_ended=True)
    return result


def evaluate_batches(batches: Iterable[Events], settings: Settings, progress: Progress = no_progress) -> dict[str, Any]:
    """The same, for events that have been read already."""
    with awards_of(settings) as poll:
        awards = poll()
    if awards is None:
        raise FirstlightError("there are no awards to evaluate by; give them with --awards")
    scoring, users, items = settings[ScoringSettings], Interner(), Interner()
    admission = Admission(scoring, users, items)
    events = Numbered.join([admission.admit(each) for each in batches])
    return evaluate(events, users, items, awards, settings[PerceptiveSettings], scoring, progress)
