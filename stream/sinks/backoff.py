"""Pauses between attempts that fail."""

import time
from dataclasses import dataclass

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 15


@dataclass
class Backoff:
    pause_s: float = 0
    until: float = 0

    def extend(self) -> None:
        self.pause_s = min(max(2 * self.pause_s, FIRST_PAUSE_S), LONGEST_PAUSE_S)
        self.until = time.monotonic() + self.pause_s
