"""Would the answers hold with other settings, on part of the data, and on logs where nobody has skill?"""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from ..operators.engine.ticks import Alert
from ..output.console import Progress
from ..state.native.arrays import Array
from ..state.stats.shuffles import blocks_of, shuffled
from .reruns import ScoresAt, alerts_if, looks_at
from .rivals import TOP
from .study import Section, Study, TooLittle

KINDS = ("plain", "timing_kept", "sittings_kept")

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


def false_alerts(study: Study, shuffles: int, progress: Progress) -> Section:
    """Users who ever alert when the users are dealt again, by rule and by the evidence that they first alert on."""
    if not shuffles:
        raise TooLittle("No shuffles were replayed, as --shuffles is 0.")
    index, rng, rules = study.index, study.rng(), dict.fromkeys(["combined", study.scoring.rule, "paper"])

    def alerts(users: Array, rule: str) -> list[Alert]:
        return alerts_if(index, users, replace(study.scoring, rule=rule), study.cuts_ns, study.context)

    real = {x: study.firing("discoverer") if x == study.scoring.rule else alerts(index.user, x) for x in rules}
    rows: list[Section] = [
        {"rule": rule, "basis": basis, "real": _users(real[rule], basis), **{kind: [] for kind in KINDS}}
        for rule in rules
        for basis in (("growth", "surprisal") if rule == "combined" else ("surprisal",))
    ]
    for done, kind in enumerate(KINDS * shuffles, start=1):
        users = _dealt(study, kind, rng)
        false = {rule: alerts(users, rule) for rule in rules}
        for row in rows:
            row[kind].append(_users(false[row["rule"]], row["basis"]))
        progress("Replaying shuffles", done, len(KINDS) * shuffles)
    by_default = [row for row in rows if row["rule"] == "combined"]
    return {
        "shuffles": shuffles,
        "ticks": len(study.cuts_ns),
        "rows": rows,
        "real": sum(row["real"] for row in by_default),
        "false": sum(sum(row[kind]) for row in by_default for kind in KINDS),
    }


def _dealt(study: Study, kind: str, rng: np.random.Generator) -> Array:
    """A user for each link."""
    users, times_ns = study.index.user, study.index.time_ns
    if kind != "sittings_kept":
        return shuffled(users, np.array([0, len(users)]) if kind == "plain" else blocks_of(times_ns), rng)
    of_link, first_link = study.sittings
    by_link: Array = shuffled(users[first_link], blocks_of(times_ns[first_link]), rng)[of_link]
    return by_link


def _users(alerts: list[Alert], basis: str) -> int:
    return sum(alert["episode"] == 1 and alert.get("basis", "surprisal") == basis for alert in alerts)
