"""The two ends of the dataflow."""

from typing import Protocol

from ...operators.engine.ticks import Outcome, Tick


class Feed(Protocol):
    """Gives the dataflow its ticks and takes their outcomes, strictly in turn and on one thread.

    Only one tick is in flight, so during either call the engine's state is at rest and may be read.
    """

    def next_tick(self) -> Tick | None:
        """The next tick, or None if there is nothing to do yet. Raises `StopIteration` at the end.

        May wait for input, though not for more than a fraction of a second.
        """

    def finished(self, outcome: Outcome) -> None:
        """Takes the outcome of the tick last given."""
