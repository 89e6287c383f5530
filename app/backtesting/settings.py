"""The settings that only a backtest has."""

from typing import Annotated

from msgspec import Meta, Struct


class BacktestSettings(Struct, frozen=True, kw_only=True):
    """Backtest"""

    shuffles: Annotated[
        Annotated[int, Meta(ge=0, le=1000)] | None,
        Meta(description="Shuffles of each kind to count false alerts on.  [default: 2 to 10, by the log's size]"),
    ] = None
