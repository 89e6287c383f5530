"""Perceptive users as a side branch of the dataflow."""

from typing import Any

from ..branch import BranchTables, BranchTick, Finding
from ..settings import ScoringSettings
from ..ticks import Alert
from .settings import PerceptiveSettings


class PerceptiveBranch:
    name = "perceptive"

    def __init__(self, settings: PerceptiveSettings, scoring: ScoringSettings, live: bool = False) -> None:
        self._settings = settings

    def restore(self, model: bytes | None, alerts: list[Alert]) -> None:
        pass

    def advance(self, tick: BranchTick) -> list[Finding]:
        return []

    def save(self) -> bytes:
        return b""

    def tables(self) -> BranchTables:
        return BranchTables()

    def describe(self, limit: int) -> dict[str, Any]:
        return {}

    def describe_user(self, user: str) -> dict[str, Any] | None:
        return None

    def describe_item(self, item: str) -> dict[str, Any] | None:
        return None
