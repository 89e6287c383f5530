"""The forecasts of rising items, as the list takes them."""

from collections.abc import Sequence

from ..branches.protocol import Branch
from .ranking import Forecasts


def forecasts_of(branches: Sequence[Branch]) -> Forecasts | None:
    return next((branch.chances for branch in branches if hasattr(branch, "chances")), None)
