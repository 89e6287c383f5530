"""The settings of rising-item forecasts."""

from typing import Annotated

from msgspec import Meta, Struct

from ..units import duration_ns

DEFAULT_HORIZON = "30d"


class RisingSettings(Struct, frozen=True, kw_only=True):
    """Rising items"""

    rising: Annotated[bool, Meta(description="Forecast which young items are about to take off.")] = False
    horizon: Annotated[
        str | None,
        Meta(
            description=f"How far ahead a forecast looks: {DEFAULT_HORIZON}, or in a backtest one that suits the log.",
            extra={"metavar": "DURATION"},
        ),
    ] = None
    trigger_links: Annotated[
        int, Meta(ge=2, le=20, description="An item is forecast when it gets this many links.")
    ] = 3
    rising_probability: Annotated[
        float, Meta(gt=0, le=1, description="A forecast of this probability or more can raise an alert.")
    ] = 0.5
    rising_per_day: Annotated[
        int,
        Meta(ge=0, le=10_000, description="Past this many rising-item alerts in a day, only likelier ones are sent."),
    ] = 10

    def __post_init__(self) -> None:
        _ = self.horizon_ns

    @property
    def horizon_ns(self) -> int:
        return duration_ns(DEFAULT_HORIZON if self.horizon is None else self.horizon, "--horizon")
