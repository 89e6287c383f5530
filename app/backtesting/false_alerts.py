"""Who alerts on logs where nobody has skill: the log's links, with their users dealt again."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from threading import Lock
from typing import TypeAlias

import numpy as np

from ..operators.discoverers.rule import RULES
from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Alert, Tick
from ..state.links.index import LinkIndex
from ..state.native.arrays import Array
from ..state.stats.shuffles import blocks_of, shuffled
from ..state.stats.sittings import number_sittings
from ..state.stats.users import Sieve
from .jobs import Jobs
from .reruns import Reruns
from .study import Section, Study, TooLittle

KINDS = ("plain", "timing_kept", "sittings_kept")

_Alerted: TypeAlias = dict[str, Counter[str]]
"""The users who ever alert, counted by rule and by the evidence that they first alert on."""


class FalseAlerts:
    """It needs nothing of the replay until its `section`, so the two can run side by side."""

    def __init__(self, reruns: Reruns, cuts_ns: Array, shuffles: int) -> None:
        self._reruns, self._cuts_ns, self._shuffles = reruns, cuts_ns, shuffles
        self._rules = dict.fromkeys(["combined", reruns.scoring.rule, "paper"])
        self._real, self._false = _Alerted(), dict[int, _Alerted]()
        self._deals, self._dealing = enumerate(_deals(reruns.index, shuffles, reruns.scoring.seed)), Lock()

    def start(self, jobs: Jobs) -> None:
        for _ in KINDS * self._shuffles:
            jobs.start(self._replay_shuffle)
        if self._shuffles:
            jobs.start(self._replay_under_other_rules)

    def section(self, study: Study) -> Section:
        """Call it when the jobs have finished."""
        if not self._shuffles:
            raise TooLittle("No shuffles were replayed, as --shuffles is 0.")
        real = self._real | {study.scoring.rule: _by_basis(study.firing("discoverer"))}
        rows: list[Section] = []
        for rule in self._rules:
            for basis in ("growth", "surprisal") if rule == "combined" else ("surprisal",):
                false = [alerted[rule][basis] for _, alerted in sorted(self._false.items())]
                by_kind = {kind: false[first :: len(KINDS)] for first, kind in enumerate(KINDS)}
                rows.append({"rule": rule, "basis": basis, "real": real[rule][basis], **by_kind})
        return {
            "shuffles": self._shuffles,
            "ticks": len(self._cuts_ns),
            "rows": rows,
            "real": real["combined"].total(),
            "false": sum(alerted["combined"].total() for alerted in self._false.values()),
        }

    def _replay_shuffle(self) -> None:
        with self._dealing:  # all come from one generator, so which thread asks must not matter
            number, users = next(self._deals)
        self._false[number] = self._alerted(users, self._rules)

    def _replay_under_other_rules(self) -> None:
        others = [rule for rule in self._rules if rule != self._reruns.scoring.rule]
        self._real = self._alerted(self._reruns.index.user, others)

    def _alerted(self, users: Array, rules: Iterable[str]) -> _Alerted:
        """If the links were made by `users`."""
        alerted = _Alerted()
        for rule in rules:
            alerted |= {} if rule in alerted else self._rerun(users, rule)
        return alerted

    def _rerun(self, users: Array, rule: str) -> _Alerted:
        """Every rule keeps the paper's scores and threshold, so the paper's rule is applied in the same run."""
        alerts, by_paper, cuts_ns = list[Alert](), set[str](), self._cuts_ns
        with closing(self._reruns.loaded(users, rule=rule)) as engine:
            for tick, now_ns in enumerate(cuts_ns.tolist()):
                alerts += engine.advance(Tick(now_ns=now_ns, cuts_ns=None if tick else cuts_ns)).alerts
                by_paper.update(_passing_paper_rule(engine))
        return {"paper": Counter(surprisal=len(by_paper)), rule: _by_basis(alerts)}


def _deals(index: LinkIndex, shuffles: int, seed: int) -> Iterator[Array]:
    """A user for each link, by each of the `KINDS` in turn."""
    users, times_ns, rng = index.user, index.time_ns, np.random.default_rng(seed)
    for _ in range(shuffles):
        yield shuffled(users, np.array([0, len(users)]), rng)
        yield shuffled(users, blocks_of(times_ns), rng)
        yield _by_sitting(index, rng)


def _by_sitting(index: LinkIndex, rng: np.random.Generator) -> Array:
    of_link, first_link = number_sittings(index.user, index.time_ns)
    users: Array = shuffled(index.user[first_link], blocks_of(index.time_ns[first_link]), rng)[of_link]
    return users


def _passing_paper_rule(engine: Engine) -> list[str]:
    (shard,), totals = engine.user_shards, engine.totals
    scores = shard.scores(Sieve(totals.threshold, totals.p).sift(shard.counts), totals.p)
    not_adjusted = np.full(len(scores), np.nan)
    return scores.user.take(RULES["paper"].judge(scores, not_adjusted, totals, last=False).fires).to_list()


def _by_basis(alerts: list[Alert]) -> Counter[str]:
    firsts = (alert for alert in alerts if (alert["status"], alert["episode"]) == ("firing", 1))
    return Counter(alert.get("basis", "surprisal") for alert in firsts)
