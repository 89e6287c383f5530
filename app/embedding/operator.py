"""The engine as one operator in a Bytewax dataflow of your own."""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, cast

import bytewax.operators as op
from bytewax.dataflow import Stream, operator

from ..config.settings import Settings
from ..operators.settings import ScoringSettings
from ..queries.answers import Alert
from .intake import Reject, ValueReader, as_json
from .journal import Journal
from .scorer import Scorer, embedded_settings

_BATCH_SIZE = 5000
_MAX_WAIT = timedelta(milliseconds=20)


@dataclass(frozen=True)
class Detected:
    alerts: Stream[Alert]
    rejects: Stream[Reject]


def detect(step_id: str, up: Stream[Any], **settings: Any) -> Detected:
    """Score a stream of records, each a dictionary or JSON. `settings` are the command's flags.

    All records go to one worker. With Bytewax's recovery on, the state is restored with the rest of the flow.
    """
    detected: Detected = firstlight_detect(step_id, up, embedded_settings(settings))
    return detected


@operator
def firstlight_detect(step_id: str, up: Stream[Any], settings: Settings) -> Detected:
    keyed = op.flat_map_batch("gather", up, lambda records: [("firstlight", list(map(as_json, records)))])
    scored = op.stateful_batch("score", keyed, partial(_Logic, settings))
    return Detected(
        op.flat_map("pick_alerts", scored, lambda keyed_result: keyed_result[1][0]),
        op.flat_map("pick_rejects", scored, lambda keyed_result: keyed_result[1][1]),
    )


_Result = tuple[list[Alert], list[Reject]]


class _Logic(op.StatefulBatchLogic[list[bytes], _Result, dict[str, Any]]):
    def __init__(self, settings: Settings, saved: dict[str, Any] | None) -> None:
        saved = saved or {}
        self._journal = Journal(saved.get("journal"), settings[ScoringSettings].retain_ns)
        self._intake = ValueReader(settings, saved.get("fields"))
        self._scorer = Scorer(settings, self._journal.alerts(), saved.get("models"), self._journal.dropped)
        weakref.finalize(self, self._scorer.engine.close)  # Bytewax has no call for the end of a logic
        self._scorer.restore(self._journal.stored().ticks)
        self._waiting: list[bytes] = saved.get("waiting", [])
        self._due_at = datetime.now(UTC) if saved else None

    def on_batch(self, values: list[list[bytes]]) -> tuple[Iterable[_Result], bool]:
        for records in values:
            self._waiting += records
        if len(self._waiting) >= _BATCH_SIZE:
            return self.on_notify()
        self._due_at = self._due_at or datetime.now(UTC) + _MAX_WAIT
        return (), self.RETAIN

    def notify_at(self) -> datetime | None:
        return self._due_at

    def on_notify(self) -> tuple[Iterable[_Result], bool]:
        records, self._waiting, self._due_at = self._waiting, [], None
        events, rejects = self._intake.of_records(records) if records else (None, [])
        outcome = self._scorer.advance(events)
        self._journal.add(events, outcome)
        if outcome.grading:
            self._due_at = datetime.now(UTC)
        return [(cast(list[Alert], outcome.alerts), rejects)], self.RETAIN

    def on_eof(self) -> tuple[Iterable[_Result], bool]:
        results = list(self.on_notify()[0])
        while self._due_at:
            results += self.on_notify()[0]
        return results, self.RETAIN

    def snapshot(self) -> dict[str, Any]:
        """Plain values that never change afterwards, since Bytewax pickles them later."""
        return {
            "journal": self._journal.snapshot(),
            "fields": self._intake.decoder.remembered(),
            "models": self._scorer.models(),
            "waiting": list(self._waiting),
        }
