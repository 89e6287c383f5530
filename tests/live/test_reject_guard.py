"""The reject guard alone, on more traffic than a broker would be worth."""

from dataclasses import replace

import numpy as np
import pytest
from confluent_kafka import Message

from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import Events
from firstlight.stream.formats.decoded import Decoded
from firstlight.stream.kafka.batches import RecordBatch
from firstlight.stream.kafka.cluster import Partition
from firstlight.stream.kafka.decoding import RejectedRecord
from firstlight.stream.live.reject_guard import RejectGuard
from firstlight.stream.storage.progress import GuardProgress

MESSAGE = Message(topic="t", partition=0, offset=0, value=b"{}")


def first_stop(faulty_by_partition, kind, batch_size):
    """How many records of each partition had been read when the guard stopped, or None."""
    guard = RejectGuard(0.95, True, GuardProgress(), proven=True)
    partitions = [Partition("t", number) for number in range(len(faulty_by_partition))]
    for start in range(0, faulty_by_partition.shape[1], batch_size):
        faulty = faulty_by_partition[:, start : start + batch_size].ravel()
        origins = np.repeat(np.arange(len(partitions)), batch_size)
        batch = RecordBatch([MESSAGE] * len(faulty), [b"{}"] * len(faulty), partitions, origins)
        rejected = faulty & (kind == "rejected")
        rows, rejects = np.flatnonzero(~rejected), [(row, "no user") for row in np.flatnonzero(rejected)]
        events = Events(Texts.of([]), Texts.of([]), rows)
        decoded = Decoded(replace(events, rating=np.where(faulty[rows], np.nan, 5)), rows, rejects, 0)
        if guard.judge(batch, decoded, [RejectedRecord(MESSAGE, reason) for _, reason in rejects], None):
            return start + batch_size
    return None


@pytest.mark.parametrize("batch_size", [1, 500])
@pytest.mark.parametrize(
    ("kind", "share"),
    [(kind, share) for kind in ("rejected", "unrated") for share in (0.03, 0.2, 0.5)] + [("unrated", 0.9)],
)
def test_a_steady_share_of_faults_never_stops_a_run(kind, share, batch_size):
    faulty = np.random.default_rng(0).random((24, 400 if batch_size == 1 else 5000)) < share
    assert first_stop(faulty, kind, batch_size) is None


@pytest.mark.parametrize("kind", ["rejected", "unrated"])
def test_a_change_that_is_spread_thinly_over_partitions_adds_up(kind):
    assert 500 < first_stop(np.tile(np.arange(600) >= 500, (24, 1)), kind, 1) <= 510
