"""Batches of Kafka records as events and rejects."""

from typing import Any, NamedTuple

from ..formats import limits
from ..formats.records import RECORD_TIME, Decoded, RecordDecoder
from .reader import RecordBatch


class RejectedRecord(NamedTuple):
    message: Any
    reason: str

    def row(self) -> dict[str, Any]:
        """As it stands in rejected.jsonl."""
        message = self.message
        return {
            "source": f"{message.topic()}[{message.partition()}]",
            "offset": message.offset(),
            "reason": self.reason,
            "record": message.value()[: limits.SHOWN_CHARACTERS].decode(errors="backslashreplace"),
        }


def decode(decoder: RecordDecoder, batch: RecordBatch, now_ns: int) -> tuple[Decoded, list[RejectedRecord]]:
    # Fetching each record's own timestamp takes time, so it stops once the values are known to have one.
    needs_times = decoder.remembered()["fields"].get("time", RECORD_TIME) == RECORD_TIME
    decoded = decoder.decode(batch.values, now_ns, batch.times_ms() if needs_times else None)
    return decoded, [RejectedRecord(batch.messages[row], reason) for row, reason in decoded.rejects]
