"""The settings that decide who is a discoverer and who alerts."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ..state.errors import FirstlightError
from .units import moment_ns, unmistakable_duration_ns


class ScoringSettings(Struct, frozen=True, kw_only=True):
    """Scoring"""

    popular_fraction: Annotated[float, Meta(gt=0, lt=1, description="Share of items that count as popular.")] = 0.01
    early_count: Annotated[int, Meta(ge=1, le=1000, description="How many of an item's first links are early.")] = 5
    min_rating: Annotated[
        Annotated[float, Meta(ge=-1e9, le=1e9)] | None, Meta(description="Only events rated at least this make links.")
    ] = None
    rule: Annotated[Literal["combined", "adjusted", "paper"], Meta(description="The rule that raises alerts.")] = (
        "combined"
    )
    alert_level: Annotated[
        float, Meta(ge=0.9, le=0.9999, description="Quantile of the largest chance surprisal that alerts must pass.")
    ] = 0.99
    picks_per_day: Annotated[int, Meta(ge=0, description="Most pick alerts for one user in a day of event time.")] = 5
    lately: Annotated[
        str | None,
        Meta(
            description="How far back the list of picks looks, such as 7d.  [default: as long as items grow]",
            extra={"metavar": "DURATION"},
        ),
    ] = None
    since: Annotated[str | None, Meta(description="Leave out events before this time.", extra={"metavar": "TIME"})] = (
        None
    )
    until: Annotated[
        str | None, Meta(description="Leave out events at or after this time.", extra={"metavar": "TIME"})
    ] = None
    ignore_user: Annotated[tuple[str, ...], Meta(description="Leave out this user. May be repeated.")] = ()
    ignore_item: Annotated[tuple[str, ...], Meta(description="Leave out this item. May be repeated.")] = ()
    window: Annotated[
        str | None,
        Meta(description="Count only a user's links this recent, such as 1y.", extra={"metavar": "DURATION"}),
    ] = None
    retain: Annotated[
        str | None,
        Meta(
            description="Drop an item that has had no event for this long, such as 90d.", extra={"metavar": "DURATION"}
        ),
    ] = None
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="Seeds everything that is drawn at random.")] = 0

    def __post_init__(self) -> None:
        if re.search("[\ud800-\udfff]", "".join(self.ignore_user + self.ignore_item)):
            raise FirstlightError("an id to ignore is not UTF-8 text")
        _ = self.retain_ns, self.window_ns, self.lately_ns
        since_ns, until_ns = self.range_ns
        if since_ns >= until_ns:
            raise FirstlightError("--since must be earlier than --until")

    @property
    def grades_growth(self) -> bool:
        return self.rule == "combined"

    @property
    def lately_ns(self) -> int | None:
        return None if self.lately is None else unmistakable_duration_ns(self.lately, "--lately")

    @property
    def window_ns(self) -> int | None:
        return None if self.window is None else unmistakable_duration_ns(self.window, "--window")

    @property
    def retain_ns(self) -> int | None:
        return None if self.retain is None else unmistakable_duration_ns(self.retain, "--retain")

    @property
    def range_ns(self) -> tuple[int, int]:
        """Events count from the first time up to, but not at, the second."""
        return (
            -(2**63) if self.since is None else moment_ns(self.since, "--since"),
            2**63 - 1 if self.until is None else moment_ns(self.until, "--until"),
        )


def alert_bars(threshold: float, alert_threshold: float) -> tuple[float, float]:
    """What the plain and the adjusted surprisal must pass under the adjusted rule.

    The plain one understates users who were active while discoveries were scarce, so it need only be clear of the
    line where alerts resolve. The adjusted one pays for that with a higher bar.
    """
    return (threshold + alert_threshold) / 2, alert_threshold + 1
