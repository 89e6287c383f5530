"""The settings of a live run."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ...operators.units import duration_ns


class LiveSettings(Struct, frozen=True, kw_only=True):
    """Running"""

    backfill: Annotated[
        tuple[str, ...],
        Meta(description="A log to load first. It may overlap the topic. May be repeated.", extra={"metavar": "LOG"}),
    ] = ()
    backfill_with: Annotated[
        tuple[str, ...],
        Meta(
            description="A reading setting for --backfill alone, such as user=uid. May be repeated.",
            extra={"metavar": "NAME=VALUE"},
        ),
    ] = ()
    stop_at_end: Annotated[bool, Meta(description="Stop on reaching the end that the topic had at the start.")] = False
    checkpoint_every: Annotated[str, Meta(description="Time between checkpoints.", extra={"metavar": "DURATION"})] = (
        "5s"
    )
    max_reject_share: Annotated[
        float, Meta(gt=0, le=1, description="Stop when rejects pass this share of records, or jump. 1 never stops.")
    ] = 0.95
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Meta(description="Least important messages to log.")
    ] = "info"

    def __post_init__(self) -> None:
        _ = self.checkpoint_every_s

    @property
    def checkpoint_every_s(self) -> float:
        return duration_ns(self.checkpoint_every, "--checkpoint-every") / 1e9
