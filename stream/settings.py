"""The settings of the dataflow itself."""

from typing import Annotated

from msgspec import Meta, Struct

from ..operators.units import duration_ns
from ..state.errors import FirstlightError

DEFAULT_TICKS = 100


class WorkerSettings(Struct, frozen=True, kw_only=True):
    """Workers"""

    workers: Annotated[int, Meta(ge=1, le=256, description="Worker threads, each with a share of the state.")] = 1


class TickSettings(Struct, frozen=True, kw_only=True):
    """When a replay scores"""

    ticks: Annotated[
        Annotated[int, Meta(ge=1, le=1_000_000)] | None,
        Meta(description=f"Score after this many equal shares of the events: {DEFAULT_TICKS}."),
    ] = None
    every: Annotated[
        str | None,
        Meta(description="Score at this interval of event time instead, such as 1d.", extra={"metavar": "DURATION"}),
    ] = None

    def __post_init__(self) -> None:
        if self.every_ns and self.ticks:
            raise FirstlightError("give --ticks or --every, not both")

    @property
    def every_ns(self) -> int | None:
        return None if self.every is None else duration_ns(self.every, "--every")
