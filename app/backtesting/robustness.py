"""Would the answers hold with other settings, on part of the data, and on logs where nobody has skill?"""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from ..operators.discoverers.rule import RULES
from ..output.console import Progress
from ..state.native.arrays import Array
from ..state.stats.shuffles import blocks_of, shuffled
from .reruns import ScoresAt, ever_alerted, looks_at
from .rivals import TOP
from .study import Section, Study, TooLittle

KINDS = ("plain", "timing_kept")

_LEAST_USERS = 5
_BUDGET_LINKS = 5_500_000  # to replay for each kind of shuffle and rule
_TICK_LINKS = 10_000  # cost as much as a tick does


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
        return looks_at(study.index, replace(scoring, **{name: value}), study.index.time_ns[-1:])[0]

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


def false_alerts(study: Study, shuffles: int | None, progress: Progress) -> Section:
    """Users who ever alert when the users are dealt again, so that every alert is false."""
    if not any(alert["kind"] == "discoverer" for alert in study.alerts):
        study.need_discoveries()
    index, cuts_ns, rng = study.index, study.cuts_ns, study.rng()
    if shuffles is None:
        shuffles = int(np.clip(_BUDGET_LINKS // (len(index) + _TICK_LINKS * len(cuts_ns)), 2, 10))
    if not shuffles:
        raise TooLittle("No shuffles were replayed, as --shuffles is 0.")

    def count(users: Array, rule: str) -> int:
        return ever_alerted(index, users, replace(study.scoring, rule=rule), cuts_ns, study.earlier)

    bounds = {"plain": np.array([0, len(index)]), "timing_kept": blocks_of(index.time_ns)}
    alerted: dict[str, dict[str, list[int]]] = {rule: {kind: [] for kind in KINDS} for rule in RULES}
    for done, kind in enumerate(KINDS * shuffles, start=1):
        users = shuffled(index.user, bounds[kind], rng)
        for rule in RULES:
            alerted[rule][kind].append(count(users, rule))
        progress("Replaying shuffles", done, len(KINDS) * shuffles)
    real: dict[str, int] = {
        study.scoring.rule: len({alert["user"] for alert in study.alerts if alert["kind"] == "discoverer"})
    }
    for rule in set(RULES) - real.keys():
        real[rule] = count(index.user, rule)
    return {
        "shuffles": shuffles,
        "ticks": len(cuts_ns),
        "rows": [{"rule": rule, "real": real[rule], **alerted[rule]} for rule in RULES],
    }
