"""How steps talk: each tick, every step sends one message to each step that waits on it."""

from typing import Any, NamedTuple, TypeAlias

from ...state.native.arrays import Array
from .ticks import Mode


class TickHeader(NamedTuple):
    """What every step knows of the tick."""

    number: int
    now_ns: int
    mode: Mode
    save: bool
    settle: bool
    last: bool
    cuts_ns: Array | None
    coming_events: int
    """For each shard."""
    alerting_at_start: frozenset[str]
    """Only in the first tick. Other processes have not seen the alerts of earlier runs."""
    fingerprint: int
    """Of the settings, which all processes must share."""


class Routed(tuple[Any, ...]):
    """A message in parts, one for each shard of the receiver. Any other message goes whole to all of them."""


StepOutputs: TypeAlias = dict[str, Any]
"""Messages by the name of the receiving step. A step that is not named gets None."""


def message_for(outputs: StepOutputs, step: str, shard: int) -> Any:
    message = outputs.get(step)
    return message[shard] if isinstance(message, Routed) else message
