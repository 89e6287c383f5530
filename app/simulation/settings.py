"""The parameters of the growth model."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ..state.errors import FirstlightError

MOST_LINKS = 200_000_000
MOST_ITEMS = 50_000_000


class GrowthSettings(Struct, frozen=True, kw_only=True):
    """Growth model"""

    users: Annotated[int, Meta(ge=1, le=50_000_000, description="How many users there are.")] = 4000
    fitness_users: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="How many follow fitness rather than popularity.  [default: a tenth]"),
    ] = None
    ability: Annotated[
        Literal["groups", "continuous"],
        Meta(description="Two groups of users, or abilities spread from 0 to 1 with the same mean."),
    ] = "groups"
    steps: Annotated[int, Meta(ge=1, le=1_000_000, description="Length of the log, in steps of an hour.")] = 4000
    initial_items: Annotated[int, Meta(ge=1, description="Items at the first step.")] = 20
    items_per_step: Annotated[int, Meta(ge=0, description="Items born at each later step.")] = 3
    fitness_exponent: Annotated[
        float, Meta(ge=1.1, le=100, description="Fitness f is 1 or more, with density f to the minus this.")
    ] = 2.4
    lifetime: Annotated[
        float, Meta(gt=0, le=1e9, description="Steps in which an item's appeal falls by a factor of e.")
    ] = 300
    min_activity: Annotated[float, Meta(ge=0, description="Links a step of the least active user.")] = 0.003
    max_activity: Annotated[float, Meta(gt=0, description="Links a step of the most active user.")] = 0.03
    warm_up: Annotated[int, Meta(ge=0, description="Leave out the items born before this step.")] = 0
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="Seeds everything that is drawn at random.")] = 0

    def __post_init__(self) -> None:
        if self.skilled > self.users:
            raise FirstlightError("--fitness-users cannot be more than --users")
        if self.min_activity > self.max_activity:
            raise FirstlightError("--min-activity cannot be more than --max-activity")
        if self.warm_up >= self.steps:
            raise FirstlightError("--warm-up must be less than --steps")
        if self.users * self.steps * (self.min_activity + self.max_activity) / 2 > MOST_LINKS:
            raise FirstlightError(f"that is over {MOST_LINKS:,} links; lower --users, --steps or --max-activity")
        if self.initial_items + self.items_per_step * self.steps > MOST_ITEMS:
            raise FirstlightError(f"that is over {MOST_ITEMS:,} items; lower --items-per-step or --initial-items")

    @property
    def skilled(self) -> int:
        return self.users // 10 if self.fitness_users is None else self.fitness_users
