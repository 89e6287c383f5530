"""`firstlight.evaluate_perceptive`."""

import os
from contextlib import closing
from typing import Any

import numpy as np

from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.settings import ScoringSettings
from ..replaying import Reading
from ..settings import Settings
from ..state.events import Numbered
from ..state.names import Names
from ..state.texts import Texts
from ..stream.reading.awards import read_awards
from ..stream.reading.settings import ReadSettings
from .evaluation import evaluate


def evaluate_perceptive(source: Any, awards: str | os.PathLike[str], **settings: Any) -> dict[str, Any]:
    """How well high perceptibility can be predicted on a log, and the paper's comparisons, as plain JSON.

    `source` and `settings` are as for `replay`. Raises `FirstlightError` for anything that the caller can put right.
    """
    validated = Settings([ReadSettings, ScoringSettings, PerceptiveSettings], settings | {"awards": awards})
    scoring, rewarded = validated[ScoringSettings], read_awards(awards, validated[ReadSettings])
    users, items = Names(), Names()
    with closing(Reading(source, validated)) as reading:
        events = Numbered.join(
            [Numbered(users.intern(each.user), items.intern(each.item), each.time_ns, each.rating) for each in reading]
        )
    since_ns, until_ns = scoring.window_ns
    wanted = (events.time_ns >= since_ns) & (events.time_ns < until_ns)
    wanted &= ~np.isin(events.user, users.find(Texts.of(scoring.ignore_user)), kind="sort")
    wanted &= ~np.isin(events.item, items.find(Texts.of(scoring.ignore_item)), kind="sort")
    return evaluate(events.take(wanted), users, items, rewarded, validated[PerceptiveSettings], scoring)
