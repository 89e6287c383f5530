"""Batches of Kafka records as events and rejects."""

from typing import Any, NamedTuple

from ..formats import limits
from ..formats.decoded import Decoded
from ..formats.records import RecordDecoder
from .batches import RecordBatch


class RejectedRecord(NamedTuple):
    message: Any
    reason: str

    @property
    def size(self) -> int:
        """The bytes of its key and value, which it keeps in memory."""
        return len(self.message) + len(self.message.key() or b"")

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
    decoded = decoder.decode(batch.values, now_ns, batch.times_ms() if decoder.needs_record_times else None)
    return decoded, [RejectedRecord(batch.messages[row], reason) for row, reason in decoded.rejects]
