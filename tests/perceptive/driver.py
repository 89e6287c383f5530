"""Drives the branch by hand, with no dataflow. Events are (user, item, seconds, rating) and awards (item, seconds)."""

import numpy as np

from firstlight.operators.alerts.tracker import AlertTracker
from firstlight.operators.branches.protocol import BranchTick
from firstlight.operators.engine.ticks import Mode
from firstlight.operators.perceptive.branch import PerceptiveBranch
from firstlight.operators.perceptive.settings import PerceptiveSettings
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.interner import Interner
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import EARLIEST_NS, SECOND_NS, Awards, Numbered
from firstlight.state.links.netting import ordered
from firstlight.state.links.store import LinkStore


class Driver:
    def __init__(self, model=None, sent=(), live=False, seed=0, **settings):
        self.branch = PerceptiveBranch(PerceptiveSettings(**settings), ScoringSettings(seed=seed), live)
        self.branch.restore(model, AlertTracker(sent))
        self._store = LinkStore(max_rating=self.branch.max_rating)
        self.users, self.items = Interner(), Interner()
        self.now_s = -(2**33)
        self.alerts = []

    def tick(self, events=(), awards=(), now_s=None, mode=Mode.SCORE, last=False):
        user, item, seconds, rating = zip(*events, strict=True) if events else [()] * 4
        self.now_s = max([self.now_s, *seconds]) if now_s is None else now_s
        times_ns, ratings = np.array(seconds, np.int64) * SECOND_NS, np.array(rating, np.float32)
        numbered = Numbered(self.users.intern(Texts.of(user)), self.items.intern(Texts.of(item)), times_ns, ratings)
        dates_ns = np.array([EARLIEST_NS if date is None else date * SECOND_NS for _, date in awards], np.int64)
        alerts = self.branch.advance(
            BranchTick(
                number=0,
                now_ns=self.now_s * SECOND_NS,
                mode=mode,
                last=last,
                rating_changes=ordered(self._store.add(numbered).ratings, self.users, self.items),
                given_ratings=ratings,
                awards=Awards(Texts.of(item for item, _ in awards), dates_ns) if awards else None,
                users=self.users,
                items=self.items,
            )
        )
        found = [alert | {"seconds": self.now_s} for alert in alerts]
        self.alerts += found
        return found

    def play(self, events, awards, ticks=40, last=True):
        for tick in range(ticks):
            batch = events[tick * len(events) // ticks : (tick + 1) * len(events) // ticks]
            self.tick(batch, awards if tick == 0 else (), last=last and tick == ticks - 1)
        return self

    def table(self):
        return {row["user"]: row for row in self.branch.tables().user_columns.iter_rows(named=True)}

    def status(self):
        return self.branch.tables().summary["perceptive"]
