"""One key: vets the nominees, and decides whose alerts open and close."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...state.growth.threshold import growth_threshold
from ..engine.messages import TickHeader
from ..engine.ticks import Mode, Tables, Totals
from ..growth.payoffs import PayoffsStep
from ..picking.strengths import Records
from ..settings import ScoringSettings
from .alerting import Alerting, Basis, Refusal
from .cases import MOST_EVIDENCE_ITEMS, evidence_of, growth_case
from .category_rates import advantages
from .evidence import ShardEvidence
from .followers import Overlaps, captives
from .nominees import Candidates, Nominees
from .rates import Rates
from .rule import RULES
from .scores import Scores
from .tables import final_tables

_NO_LINKS = {"links": 0, "early_links": 0, "discoveries": 0, "surprisal": 0.0, "adjusted_surprisal": None}
_NO_GROWTH = {"growth_evidence": 0.0, "graded_links": 0, "outgrowth": 1.0}


class Verdicts(NamedTuple):
    totals: Totals
    fired: dict[str, dict[str, Any]]
    resolved: dict[str, dict[str, Any]]
    """These two give each user's scores and evidence, as the alert has them."""
    tables: Tables | None
    early_links: list[pl.DataFrame]
    """At a last tick, those of all who are alerting, and perhaps of others."""


class VerdictsStep:
    def __init__(self, scoring: ScoringSettings, alerting: Alerting, payoffs: PayoffsStep) -> None:
        self._scoring, self._alerting, self._payoffs = scoring, alerting, payoffs
        self._growth_threshold = 0.0 if scoring.grades_growth else None

    def __call__(
        self,
        header: TickHeader,
        rates: list[Rates],
        nominations: list[Nominees],
        evidence: list[ShardEvidence],
        overlaps: list[Overlaps],
        everyone: list[Scores],
    ) -> Verdicts:
        nominees, now = nominations[0], self._alerting.announced()
        before = now
        if nominees.holding is not None:
            now = self._accepted(nominees, rates[0], evidence, overlaps) | nominees.holding
            self._alerting.rehearsed = None if header.mode is Mode.SCORE else now
        now = now if header.mode is Mode.SCORE else before
        totals = replace(nominees.totals, alerting=len(now), growth_threshold=self._growth_threshold)
        changed = now.keys() ^ before.keys()
        details = self._details({**before, **now}, changed, nominees, totals, evidence) if changed else {}

        tables, early_links = None, [each.early_links for each in evidence if each.early_links is not None]
        good_at = Records(early_links, self._payoffs.grades).good_at() if details or header.last else {}
        for user in details.keys() & good_at.keys():
            details[user]["good_at"] = good_at[user]
        if header.last:
            found = nominees.candidates
            adjusted = dict(zip(found.row_of, found.adjusted.tolist(), strict=True)) if found else {}
            tables = final_tables(Scores.join(everyone), adjusted, now, good_at, totals, nominees.null_level)
            if self._scoring.grades_growth:
                reasons = {user: why.reason for user, why in self._alerting.refused.items()}
                reasons |= dict.fromkeys(self._alerting.flattered, "crawlers")
                tables.summary["turned_down"] = {user: reasons[user] for user in sorted(reasons.keys() - now.keys())}
        fired = {user: each for user, each in details.items() if user in now}
        resolved = {user: each for user, each in details.items() if user not in now}
        return Verdicts(totals, fired, resolved, tables, early_links)

    def _accepted(
        self, nominees: Nominees, rates: Rates, evidence: list[ShardEvidence], overlaps: list[Overlaps]
    ) -> dict[str, Basis]:
        if not self._scoring.grades_growth:
            return dict.fromkeys(nominees.by_surprisal, "surprisal")
        vetted, refused = nominees.inquiry.to_vet, self._alerting.refused
        followers = {user: captives(user, overlaps) for user in vetted}
        puppeteers = {user for user, (captive, looked_at) in followers.items() if 2 * captive > looked_at}
        refused |= {user: Refusal(rates.changes, "puppets", *followers[user]) for user in puppeteers}
        # Puppets must not lower the threshold for everybody else.
        by_growth = {user: value for user, value in nominees.by_growth.items() if user not in puppeteers}
        self._growth_threshold = bar = growth_threshold(np.array([*by_growth.values()]), nominees.tested)
        accepted: dict[str, Basis] = {user: "growth" for user in vetted if by_growth.get(user, -math.inf) >= bar}

        if (candidates := nominees.candidates) and (users := sorted(nominees.by_surprisal - puppeteers)):
            among = self._alerting.crawlers.others if self._alerting.crawlers else nominees.totals
            refusals = self._refusals(users, candidates, among, rates, evidence)
            refused |= refusals
            accepted |= dict.fromkeys(set(users) - refusals.keys() - accepted.keys(), "surprisal")
        return accepted

    def _refusals(
        self, users: list[str], candidates: Candidates, totals: Totals, rates: Rates, evidence: list[ShardEvidence]
    ) -> dict[str, Refusal]:
        """Judges surprisal again, without the discoveries on old items, and then at the rate of their categories."""
        rows = np.array([candidates.row_of[user] for user in users])
        scores, old = candidates.scores.take(rows), Counter(x for each in evidence for x in each.old_discoveries)
        on_new = replace(scores, discoveries=scores.discoveries - np.array([old[user] for user in users]))
        judge = partial(RULES[self._scoring.rule].judge_among, on_new, totals, candidates.timing[rows])
        advantage = advantages(users, [each.by_category for each in evidence if each.by_category])
        on_new_items, in_categories, refusals = judge().fires, judge(advantage).fires, {}
        for row, user in enumerate(users):
            discoveries, usual = int(scores.discoveries[row]), round(scores.links[row] * totals.p * advantage[row])
            if not on_new_items[row]:
                refusals[user] = Refusal(rates.changes, "old_items", old[user], discoveries)
            elif not in_categories[row]:
                refusals[user] = Refusal(rates.changes, "category", usual, discoveries)
        return refusals

    def _details(
        self,
        bases: dict[str, Basis],
        users: set[str],
        nominees: Nominees,
        totals: Totals,
        evidence: list[ShardEvidence],
    ) -> dict[str, dict[str, Any]]:
        rows: dict[str, dict[str, Any]] = defaultdict(lambda: _NO_LINKS | _NO_GROWTH)
        if found := nominees.candidates:
            chosen = np.array([found.row_of[user] for user in users if user in found.row_of], np.int64)
            for row, adjusted in zip(found.scores.take(chosen).rows(), found.adjusted[chosen].tolist(), strict=True):
                rows[row["user"]] = row | {"adjusted_surprisal": None if math.isnan(adjusted) else adjusted}
        discoveries = defaultdict(list)
        for find in (find for each in evidence for find in each.discoveries):
            discoveries[find.user].append(find)

        details = {}
        for user in users:
            row, case = rows[user], evidence_of(rows[user], discoveries[user], totals, MOST_EVIDENCE_ITEMS)
            details[user] = {
                "rule": self._scoring.rule,
                **{name: row[name] for name in ("links", "discoveries", "surprisal", "adjusted_surprisal")},
                "threshold": totals.threshold,
                "alert_threshold": totals.alert_threshold,
            }
            if self._scoring.grades_growth:
                case["growth"] = growth_case([x.early[user] for x in evidence if user in x.early], self._payoffs.grades)
                details[user] |= {"basis": bases[user], **{name: row[name] for name in _NO_GROWTH}}
                details[user]["growth_threshold"] = totals.growth_threshold
            details[user]["evidence"] = case
        return details
