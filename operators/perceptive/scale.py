"""Holding a log to the rating scale that the settings name."""

import logging

import numpy as np

from ...state.errors import FirstlightError
from ...state.native.arrays import Array

_NO_RATINGS = "awards need ratings, and no event has one; name their column with --rating, or leave out the awards"
_STRAYS, _STRAY_SHARE = 20, 0.1

log = logging.getLogger("firstlight")


class Scale:
    """A log that does not fit is refused. A live feed gets a warning, so that one bad record cannot stop it.

    It is refused too once so many ratings are too high that the setting must be wrong.
    """

    def __init__(self, max_rating: float, live: bool) -> None:
        self._top, self._live = np.float32(max_rating), live
        self._highest = -np.inf
        self._rated = 0
        self._warned: set[str] = set()
        self.unrated = self.too_high = 0

    def check(self, ratings: Array, stored: bool = False) -> None:
        """Takes those of all events, with NaN for none. Ones `stored` by an earlier run are treated as live ones."""
        usable = np.isfinite(ratings) & (ratings <= self._top)
        if not usable.all():
            self._count_strays(ratings, lenient=self._live or stored)
            ratings = ratings[usable]
        if len(ratings):
            self._rated += len(ratings)
            self._highest = max(self._highest, ratings.max())
        if self._live and self.unrated and not self._rated:
            self._warn_once("unrated", _NO_RATINGS)

    def check_whole_log(self) -> None:
        if self.unrated and not self._rated and not self._live:
            raise FirstlightError(_NO_RATINGS)
        if self._rated and self._highest < self._top:
            self._warn_once(
                "low",
                f"no rating reaches --max-rating {self._top:g}, so nobody can be perceptive; "
                f"the highest is {self._highest:g}",
            )

    def _count_strays(self, ratings: Array, lenient: bool) -> None:
        too_high = ratings[ratings > self._top]
        self.unrated += int(np.isnan(ratings).sum())
        self.too_high += len(too_high)
        if len(too_high):
            problem = f"a rating of {too_high.max():g} is above {self._top:g}; set --max-rating to the top of the scale"
            if not lenient or self.too_high > max(_STRAYS, _STRAY_SHARE * (self._rated + len(ratings))):
                raise FirstlightError(problem)
            self._warn_once("high", f"{problem} (such ratings are left out of perceptibility)")

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning(message)
