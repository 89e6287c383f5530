"""Which users' early top ratings show skill, beyond what their activity and generosity would bring."""

from typing import Any, Literal, TypeAlias

import numpy as np

from ...state.native.arrays import Array
from ...state.perceptive.behaviour import Behaviour
from ...state.perceptive.luck import Luck, Records
from ...state.perceptive.perceptibility import Perceptibility
from ...state.perceptive.ratings import Ratings

Basis: TypeAlias = Literal["measured", "predicted"]

_FALSE_DISCOVERY_RATE = 0.1
_LAPSES_ABOVE = 0.05


class Skill:
    """A `measured` record is of rewarded items. In a `predicted` one, acclaimed items stand in for awards to come."""

    def __init__(self, ratings: Ratings, perceptibility: Perceptibility, behaviour: Behaviour, level: float) -> None:
        self._ratings, self._perceptibility, self._behaviour, self._level = ratings, perceptibility, behaviour, level
        self._luck: dict[Basis, Luck] = {}

    def renew(self) -> None:
        """The crowd is counted again when somebody is next tested, which on most logs is seldom."""
        self._luck.clear()

    def records(self, users: Array, basis: Basis) -> Records:
        wins = self._perceptibility.is_rewarded(slice(None))
        if basis == "predicted":
            wins[self._behaviour.acclaimed()] = True
        if basis not in self._luck:
            self._luck[basis] = Luck(self._ratings, wins)
        return self._luck[basis].records(users, wins)

    def p_values(self, users: Array, wanted: Array, basis: Basis) -> Array:
        """Of the users who are `wanted`, and 1 for the others."""
        p_values = np.ones(len(users))
        if wanted.any():
            p_values[wanted] = self.records(users[wanted], basis).p_values
        return p_values

    def is_proven(self, p_values: Array) -> Array:
        """Bonferroni's bound: luck takes anybody at all past it with a chance of one less the alert level."""
        proven: Array = p_values * self._ratings.user_count <= 1 - self._level
        return proven

    def proven_users(self, hits_above: float = 0) -> int:
        users = self._ratings.users()
        p_values = self.p_values(users, self._perceptibility.hits.counts[users] > hits_above, "measured")
        return int(self.is_proven(p_values).sum())

    def is_likely(self, p_values: Array) -> Array:
        """Benjamini and Hochberg's rule over all users, of whom those not given count as failing it."""
        ranked = np.sort(p_values[p_values <= _LAPSES_ABOVE])
        passing = ranked[ranked * self._ratings.user_count <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1)]
        likely: Array = p_values <= passing.max(initial=-1)
        return likely

    @staticmethod
    def still_stands(p_values: Array) -> Array:
        standing: Array = p_values <= _LAPSES_ABOVE
        return standing

    def view(self, user: int, basis: Basis) -> dict[str, Any]:
        records = self.records(np.array([user]), basis)
        columns = records._asdict() | {"p_value": records.p_values}
        return {name: column.item() for name, column in columns.items()}
