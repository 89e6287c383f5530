"""What a batch of Kafka values comes to."""

from typing import NamedTuple

from ...state.links.events import Events
from ...state.native.arrays import Array


class Decoded(NamedTuple):
    events: Events
    rows: Array
    """Each event's index among the values. A query may make several of one."""
    rejects: list[tuple[int, str]]
    filtered: int
