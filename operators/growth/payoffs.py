"""One key: what each growth pays in each group of peers."""

import numpy as np

from ...state.growth.grades import Grades
from ...state.growth.grid import Portion
from ...state.growth.payoffs import payoffs_of
from ...state.native.arrays import Array
from ..engine.messages import TickHeader
from .peers import Histograms


class PayoffsStep:
    def __init__(self) -> None:
        self.grades: Grades | None = None
        """Of the last pass that was finished."""
        self._coming: Grades | None = None

    def __call__(self, header: TickHeader, portions: list[Portion], shards: list[Histograms]) -> Array:
        portion, weights = portions[0], np.sum([each.weights for each in shards], axis=0)
        payoffs = payoffs_of(weights)
        self._coming = Grades(portion.grid) if portion.begins or not self._coming else self._coming
        self._coming.add(shards[0].groups, weights, payoffs)
        if portion.ends:
            self._coming.finish()
            self.grades = self._coming
        return payoffs
