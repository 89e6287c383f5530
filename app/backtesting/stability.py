"""Would the same users lead with other settings, or on part of the log?"""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from .looks import ScoresAt, look_at_end
from .rivals import TOP
from .study import Section, Study, TooLittle

_LEAST_USERS = 5


def stability(study: Study) -> Section:
    """How many of the leading users still lead when one thing is changed."""
    study.need_discoveries()
    scoring, whole = study.scoring, study.looks[-1]
    top = min(TOP, len(whole.users) // 2)
    if top < _LEAST_USERS:
        raise TooLittle(f"This needs {2 * _LEAST_USERS} users with a discovery, and the log has {len(whole.users)}.")

    def with_setting(name: str, value: float) -> ScoresAt:
        if value == getattr(scoring, name):
            return whole
        return look_at_end(study.index, replace(scoring, **{name: value}))

    def compared(values: list[float], look_with: Callable[[float], ScoresAt]) -> list[Section]:
        looks = {value: look_with(value) for value in sorted(set(values))}
        return [
            {
                "value": value,
                "kept": float(np.isin(whole.users[:top], look.users[:top]).mean()),
                "discoverers": int(np.count_nonzero(look.surprisal > look.totals.threshold)),
                "used": look is whole,
            }
            for value, look in looks.items()
        ]

    fractions = [scoring.popular_fraction * factor for factor in (0.2, 0.5, 1, 2, 5)]
    counts = [max(1, round(scoring.early_count * factor)) for factor in (0.4, 0.6, 1, 2, 4)]
    return {
        "top": top,
        "popular_fraction": compared([f for f in fractions if f < 1], partial(with_setting, "popular_fraction")),
        "early_count": compared([c for c in counts if c <= 1000], partial(with_setting, "early_count")),
        "share_of_links": compared([0.25, 0.5, 0.75, 0.9, 1], study.look_at),
    }
