"""The records of one shard's users, and how they stood at any moment that an item asks about.

An answer holds only what is strictly earlier than its moment. Notes that share a time may come in any order.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..native.arrays import Array, frozen, grown
from ..native.kernel import inline, leaf, prefetch
from ..stats.surprisal import surprisal
from .fading import fading, horizons, rough_log
from .features import ADOPTER_MEASURES, absence
from .layout import EVIDENCE, HEAT, ONE, TASTES, Notes, UserNotes
from .usual import row_at

_AHEAD = 16  # notes whose records are on their way to the cache
_TASTE_PRIOR, _RECORD_PRIOR = 3, 5  # how many average links and picks each user starts with
_BURSTS_PER_HORIZON = np.float32(100)
_RECENT_KEPT = np.float32(0.8)  # at each new timestamp

# One cache line. Its sums wrap round only for a user with millions of links, whose taste then looks more usual.
_USER = np.dtype(
    [
        ("first_ns", np.int64),
        ("last_ns", np.int64),
        ("links", np.uint32),
        ("activity", np.float32),  # links, fading over a horizon
        ("burst", np.float32),  # links, fading over a hundredth of one
        ("recent_links", np.float32),
        ("recent_heat", np.int32),  # this and the next are sums, less the usual
        ("taste", np.int32, (TASTES,)),
        ("padding", np.int64),
    ]
)
_CREDIT = np.dtype(
    [
        ("followed", np.float32),  # links to a young item after which somebody else linked to it too
        ("picks", np.uint32),  # early picks whose horizon has passed
        ("growth", np.int32),  # the sum of their log growth, less the usual
        ("discoveries", np.int32),  # as of the last finished tick
    ]
)


class Answers(NamedTuple):
    idle: Array
    """For each adoption, the horizons since the user's last link, or NaN for a newcomer."""
    standing: Array
    """For each adopter of a trigger, their `ADOPTER_MEASURES`."""
    evidence: Array


class _Records(NamedTuple):
    users: Array
    credits: Array


class UserStore:
    def __init__(self, horizon_ns: int) -> None:
        self._records, self._per_ns = _Records(np.zeros(1, _USER), np.zeros(1, _CREDIT)), 1 / horizon_ns
        self.links = 0
        """How many have been folded in, whether or not they still stand."""

    def advance(self, notes: UserNotes, users: int, usual: Array, p: float) -> Answers:
        """`p` is the chance that a link is a discovery, as of the last tick. With NaN there is no surprisal."""
        self._records = records = _Records(*(grown(each, users) for each in self._records))
        asked = len(notes.triggers.user)
        standing = np.empty((asked, len(ADOPTER_MEASURES)), np.float32)
        answers = Answers(np.empty(len(notes.adoptions.user), np.float32), standing, np.empty(asked, EVIDENCE))
        _withdraw(records, notes.withdrawn, self._per_ns)
        _score(records, notes.triggers.user, p, answers.evidence)
        _fold(records, notes, usual, self._per_ns, np.zeros(TASTES, np.int32), answers)
        if len(notes.discoveries.user):
            np.add.at(records.credits["discoveries"], notes.discoveries.user, notes.discoveries.value[:, 0])
        self.links += len(notes.links.user)
        return answers

    def with_links(self, users: Array | None = None) -> Array:
        """Which of these numbers, or of all, are of users who have links. They may be unknown, or `MISSING`."""
        links = self._records.users["links"]
        if users is None:
            return np.flatnonzero(links)
        users = users[users < len(links)]
        linked: Array = users[links[users] > 0]
        return linked

    def picks_and_records(self, users: Array) -> tuple[Array, Array]:
        """A record is the smoothed mean of the picks' log growth, less the usual."""
        credits, records = self._records.credits[users], np.empty(len(users))
        _list_records(credits, records)
        return credits["picks"], records


def earlier_links(links_ns: Array, times_ns: Array) -> Array:
    """For each of the rising `times_ns`, how many of the rising `links_ns` are strictly earlier."""
    counts = np.empty(len(times_ns), np.uint32)
    _count_earlier(frozen(links_ns, np.int64), frozen(times_ns, np.int64), counts)
    return counts


@leaf
def _count_earlier(links_ns: Array, times_ns: Array, counts: Array) -> None:
    count = np.uint64(0)
    for row, time_ns in enumerate(times_ns):
        while count < np.uint64(len(links_ns)) and links_ns[count] < time_ns:
            count += np.uint64(1)
        counts[row] = count


@inline
def _record(credit: Any) -> float:
    record: float = credit.growth / (ONE * (credit.picks + _RECORD_PRIOR))
    return record


@leaf
def _list_records(credits: Array, records: Array) -> None:
    for row in range(len(records)):
        records[row] = _record(credits[row])


@leaf
def _withdraw(records: _Records, withdrawn: Notes, per_ns: float) -> None:
    """Means stay as they were, until the user's last link takes everything with it."""
    for row, number in enumerate(withdrawn.user):
        user, credit = records.users[number], records.credits[number]
        age = horizons(withdrawn.time_ns[row], user.last_ns, per_ns)
        credit.followed -= credit.followed / user.links
        user.links -= 1
        stays = user.links > 0
        user.activity = stays * max(user.activity - fading(age), 0.0)
        user.burst = stays * max(user.burst - fading(age * _BURSTS_PER_HORIZON), 0.0)
        for kind in range(TASTES):
            user.taste[kind] = stays * user.taste[kind] * (user.links + _TASTE_PRIOR) / (user.links + _TASTE_PRIOR + 1)
        if not stays:
            user.recent_links = user.recent_heat = credit.picks = credit.growth = 0


@leaf
def _score(records: _Records, users: Array, p: float, evidence: Array) -> None:
    for row, number in enumerate(users):
        prefetch(records.users, users[min(row + _AHEAD, len(users) - 1)])
        prefetch(records.credits, users[min(row + _AHEAD, len(users) - 1)])
        found, evidence[row].surprisal = records.credits[number].discoveries, math.nan if math.isnan(p) else 0.0
        if found > 0 and not math.isnan(p):
            evidence[row].surprisal = surprisal(max(int(records.users[number].links), found), found, p)


@leaf
def _fold(records: _Records, notes: UserNotes, usual: Array, per_ns: float, usual_taste: Array, out: Answers) -> None:
    """Takes the links in stretches that end at a trigger, since only triggers read what others credit to a user."""
    links, triggers = notes.links, notes.triggers
    link = adoption = period = follow = outcome = outcome_period = asked_period = 0
    _round_taste(usual[0], usual_taste)
    for asked in range(len(triggers.user) + 1):
        is_last = asked == len(triggers.user)
        before_ns = 0 if is_last else triggers.time_ns[asked]
        while link < len(links.user) and (is_last or links.time_ns[np.uint64(link)] < before_ns):
            now_ns = links.time_ns[np.uint64(link)]
            adoption = _answer_adoptions(records.users, notes.adoptions, adoption, now_ns, per_ns, out.idle)
            while period + 1 < len(usual) and usual[period + 1].from_ns <= now_ns:
                period += 1
                _round_taste(usual[period], usual_taste)
            _take_link(records.users, links, np.uint64(link), usual_taste, usual[period].links > 0, per_ns)
            link += 1
        while follow < len(notes.follows.user) and (is_last or notes.follows.time_ns[follow] < before_ns):
            records.credits[notes.follows.user[follow]].followed += 1
            follow += 1
        while outcome < len(notes.outcomes.user) and (is_last or notes.outcomes.time_ns[outcome] < before_ns):
            outcome_period = row_at(usual, outcome_period, notes.outcomes.time_ns[outcome])
            credit, then = records.credits[notes.outcomes.user[outcome]], usual[outcome_period]
            credit.picks += 1
            credit.growth += (notes.outcomes.value[outcome, 0] - int(then.growth)) * (then.outcomes > 0)
            outcome += 1
        if not is_last:
            prefetch(records.users, triggers.user[min(asked + _AHEAD, len(triggers.user) - 1)])
            asked_period = row_at(usual, asked_period, before_ns)
            _answer_trigger(records, triggers, asked, usual[asked_period], per_ns, out)


@inline
def _round_taste(usual: Any, taste: Array) -> None:
    for kind in range(TASTES):
        taste[kind] = usual.taste[kind] + 0.5


@inline
def _take_link(users: Array, links: Notes, link: np.uint64, usual_taste: Array, is_known: bool, per_ns: float) -> None:
    """Until something is known to be usual, every link is."""
    prefetch(users, links.user[min(link + np.uint64(_AHEAD), np.uint64(len(links.user) - 1))])
    user, now_ns = users[links.user[link]], links.time_ns[link]
    if user.links == 0:
        user.first_ns = user.last_ns = now_ns
    idle, kept = horizons(user.last_ns, now_ns, per_ns), _RECENT_KEPT if now_ns > user.last_ns else np.float32(1)
    user.activity = user.activity * fading(idle) + np.float32(1)
    user.burst = user.burst * fading(idle * _BURSTS_PER_HORIZON) + np.float32(1)
    user.recent_links = user.recent_links * kept + np.float32(1)
    user.last_ns = max(now_ns, user.last_ns)
    user.links += 1
    if is_known:
        user.recent_heat = int(user.recent_heat * np.float64(kept)) + links.value[link, HEAT] - usual_taste[HEAT]
        for kind in range(TASTES):
            user.taste[kind] += links.value[link, kind] - usual_taste[kind]


@inline
def _idle(user: Any, now_ns: int, per_ns: float) -> np.float32:
    return horizons(user.last_ns, now_ns, per_ns) if user.links else np.float32(np.nan)


@inline
def _answer_adoptions(users: Array, adoptions: Notes, row: int, now_ns: int, per_ns: float, idle: Array) -> int:
    while row < len(idle) and adoptions.time_ns[np.uint64(row)] <= now_ns:
        idle[np.uint64(row)] = _idle(users[adoptions.user[np.uint64(row)]], now_ns, per_ns)
        row += 1
    return row


@inline
def _answer_trigger(records: _Records, triggers: Notes, row: int, usual: Any, per_ns: float, out: Answers) -> None:
    """In the order of `ADOPTER_MEASURES`."""
    user, credit = records.users[triggers.user[row]], records.credits[triggers.user[row]]
    now_ns, evidence, standing = triggers.time_ns[row], out.evidence[row], out.standing[row, TASTES:]
    evidence.links, evidence.record = user.links, _record(credit)
    for kind in range(TASTES):
        out.standing[row, kind] = user.taste[kind] / (ONE * (user.links + _TASTE_PRIOR))
    idle, one = horizons(user.last_ns, now_ns, per_ns), np.float32(1)
    tenure = horizons(user.first_ns, now_ns, per_ns) if user.links else np.float32(0)
    standing[0] = rough_log(np.float32(user.links) + one)
    standing[1] = evidence.record
    standing[2] = (credit.followed - user.links * usual.follows / (usual.links + 1.0)) / (user.links + 5.0)
    standing[3] = absence(_idle(user, now_ns, per_ns))
    standing[4] = rough_log(tenure + np.float32(1e-3))
    standing[5] = rough_log(one + user.activity * fading(idle))
    standing[6] = rough_log(one + user.burst * fading(idle * _BURSTS_PER_HORIZON))
    standing[7] = user.recent_heat / (ONE * max(user.recent_links, one / (one - _RECENT_KEPT)))
    standing[8] = math.nan if math.isnan(evidence.surprisal) else rough_log(one + evidence.surprisal)
