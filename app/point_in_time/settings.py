"""The settings of point-in-time features."""

from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ..operators.catalog.settings import CatalogSettings
from ..operators.rising.settings import RisingSettings
from ..operators.settings import ScoringSettings
from ..operators.units import unmistakable_duration_ns
from ..state.errors import FirstlightError
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.kafka.settings import KafkaSettings, RangeSettings


class FeatureSettings(Struct, frozen=True, kw_only=True):
    """Features"""

    every: Annotated[
        str | None,
        Meta(description="In place of --at, a snapshot at this interval, such as 7d.", extra={"metavar": "DURATION"}),
    ] = None
    per: Annotated[Literal["user", "item"], Meta(description="What a snapshot has a row for.")] = "user"
    staleness: Annotated[
        str | float | None,
        Meta(
            description="How far growth evidence and alert state may trail a row: a share of the events such as 1%,"
            " a duration such as 1d, or 0.",
            extra={"metavar": "LIMIT"},
        ),
    ] = None

    def __post_init__(self) -> None:
        _ = self.every_ns, self.stale_ns

    @property
    def every_ns(self) -> int | None:
        return None if self.every is None else unmistakable_duration_ns(self.every, "--every")

    @property
    def is_fresh(self) -> bool:
        """Whether the engine scores at each time that is asked about."""
        return self.every is not None if self.staleness is None else self.staleness in (0, "0", "0%")

    @property
    def stale_share(self) -> float | None:
        with suppress(ValueError):
            if str(self.staleness).endswith("%") and 0 < (percent := float(str(self.staleness)[:-1])) <= 100:
                return percent / 100
        return None

    @property
    def stale_ns(self) -> int | None:
        if self.staleness is None or self.is_fresh or self.stale_share:
            return None
        if not str(self.staleness)[-1:].isalpha():
            raise FirstlightError(f"--staleness must be like 1%, 1d or 0, not {self.staleness!r}")
        return unmistakable_duration_ns(str(self.staleness), "--staleness")


SECTIONS = (
    FeatureSettings,
    ReadSettings,
    ScoringSettings,
    RisingSettings,
    CatalogSettings,
    KafkaSettings,
    RangeSettings,
    RecordSettings,
)
