"""How a sink is doing, for the status, the metrics and the page."""

from typing import NamedTuple

from ...operators.units import counted

STUCK_AFTER_S = 10.0


class SinkHealth(NamedTuple):
    name: str
    waiting: int
    idle_s: float
    """For how long it has taken nothing while something was waiting."""
    failure: str | None = None
    """Why what is waiting has not been taken, if the sink has said."""
    refusal: str | None = None
    """Why it refused the last alert, if it did."""
    set_aside: int = 0
    """In undelivered.jsonl now."""
    refused: int = 0
    """By this process."""
    unit: str = "alert"

    @property
    def problem(self) -> str | None:
        if self.waiting and (self.failure or self.idle_s >= STUCK_AFTER_S):
            cause = self.failure or f"it has taken nothing for {self.idle_s:.0f} s"
            return f"the {self.name} sink is stuck with {counted(self.waiting, self.unit)} waiting ({cause})"
        return self.refusal and f"the {self.name} sink refused its last alert ({self.refusal})"
