"""An engine with both side branches. Events are (user, item, seconds, rating), where no rating means a removal."""

import numpy as np

from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Tick
from firstlight.operators.perceptive.branch import PerceptiveBranch
from firstlight.operators.perceptive.settings import PerceptiveSettings
from firstlight.operators.rising.branch import RisingBranch
from firstlight.operators.rising.settings import RisingSettings
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import EARLIEST_NS, SECOND_NS, Awards, Events, Subjects


class Run:
    def __init__(self, shards=1, retain=None, awards=(), **rising):
        scoring = ScoringSettings(retain=retain)
        self.perceptive = PerceptiveBranch(PerceptiveSettings(), scoring, live=True)
        self.rising = RisingBranch(RisingSettings(**{"horizon": "100s"} | rising), scoring)
        self.engine = Engine(scoring, shards, [self.perceptive, self.rising], live=True)
        self.now_s, self.alerts = 0, []
        if awards:
            dates_ns = np.array([EARLIEST_NS if date is None else date * SECOND_NS for _, date in awards])
            self.tick(awards=Awards(Texts.of(item for item, _ in awards), dates_ns))

    def tick(self, rows=(), now_s=None, **fields):
        user, item, seconds, rating = zip(*rows, strict=True) if rows else [()] * 4
        self.now_s = max([self.now_s, *seconds]) if now_s is None else now_s
        times_ns, ratings = np.array(seconds, np.int64) * SECOND_NS, np.array(rating, np.float32)
        events = Events(Texts.of(user), Texts.of(item), times_ns, ratings, np.isnan(ratings))
        self.outcome = self.engine.advance(Tick(events, self.now_s * SECOND_NS, **{"settle": True} | fields))
        self.alerts += self.outcome.alerts
        return self

    def erase(self, users=(), items=()):
        self.tick(erase=Subjects(frozenset(users), frozenset(items)))
        while self.outcome.erasing:
            self.tick()
        return self

    def shown(self):
        """All that the branches tell of anybody."""
        branches = self.perceptive, self.rising
        tables = [self.perceptive.tables().user_columns, self.rising.outcomes()]
        return str([branch.describe(1000) for branch in branches] + [table.to_dicts() for table in tables])


def likes(item, first_s, users="abc"):
    return [(user, item, first_s + place, 5) for place, user in enumerate(users)]
