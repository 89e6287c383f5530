"""The forecasts of rising items, as the list takes them."""

import math
from collections.abc import Sequence

from ..branches.protocol import Branch
from .ranking import Forecasts


def forecasts_of(branches: Sequence[Branch]) -> Forecasts | None:
    """Only open ones count, and none before the model has learned enough."""
    if (rising := next((branch for branch in branches if branch.name == "rising"), None)) is None:
        return None

    def chances(items: Sequence[str]) -> list[float]:
        found = map(rising.describe_item, items) if rising.describe(0)["trained"] else [None] * len(items)
        return [forecast["probability"] if forecast and forecast["open"] else math.nan for forecast in found]

    return chances
