"""The settings that only a backtest has."""

from typing import Annotated

from msgspec import Meta, Struct


class BacktestSettings(Struct, frozen=True, kw_only=True):
    """Backtest"""

    shuffles: Annotated[
        int, Meta(ge=0, le=1000, description="Shuffles of each of three kinds to count false alerts on.")
    ] = 1
