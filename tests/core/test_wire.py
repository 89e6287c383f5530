"""Messages arrive in another process as they were sent, in fewer bytes."""

import pickle

import numpy as np
import pytest

from firstlight.operators.engine import wire
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import EARLIEST_NS, LATEST_NS, SECOND_NS, Events

rng = np.random.default_rng(0)
SECONDS = rng.integers(-(10**6), 10**6, 5000)
ARRAYS = {
    "empty": np.zeros((0, 3), np.int64),
    "seconds": SECONDS * SECOND_NS,
    "milliseconds": SECONDS * 10**6,
    "one time off the second": np.insert(SECONDS * SECOND_NS, 9, 1),
    "all of time": np.append(SECONDS, [EARLIEST_NS, LATEST_NS]),
    "the earliest times": EARLIEST_NS + abs(SECONDS),
    "hashes": rng.integers(2**64 - 300, 2**64, 5000, np.uint64),
    "all of a narrow type": rng.integers(-(2**15), 2**15, 5000, np.int16),
    "mostly zeros": (SECONDS * (SECONDS % 7 == 0)).astype(np.int32).reshape(50, 25, 4),
    "zeros": np.zeros(5001, np.int64),
    "a column": SECONDS.reshape(-1, 2)[:, 1],
    "ratings": np.where(SECONDS > 0, SECONDS, np.nan).astype(np.float32),
    "flags": SECONDS > 0,
    "records": np.ones(3, [("time_ns", np.int64), ("part", np.uint32)]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_arrives_as_it_was(name):
    for writeable in True, False:
        (sent := ARRAYS[name].view()).flags.writeable = writeable
        arrived = pickle.loads(wire.dumps(sent))
        np.testing.assert_array_equal(arrived, sent, strict=True)
        assert arrived.flags.writeable == writeable or not sent.flags.c_contiguous


@pytest.mark.parametrize("rows", [None, 0, 30, 6000])
def test_texts_arrive_without_the_bytes_that_no_row_uses(rows):
    texts = Texts.of(["unused", "", *(f"{n}é" * (n % 40) for n in range(300)), "x" * 70_000, "unused"])
    texts = Texts(texts.offsets[1:-1], texts.data) if rows is None else texts.take(rng.integers(1, 303, rows))
    sent = wire.dumps(texts)
    assert pickle.loads(sent).to_list() == texts.to_list()
    assert b"unused" not in sent


def test_an_event_with_short_ids_takes_few_bytes():
    users, items = Texts.of(f"u{n}" for n in range(90_000)), Texts.of(f"https://example.net/{n}" for n in range(100))
    events = Events(users.take(abs(SECONDS) % 90_000), items.take(SECONDS % 100), SECONDS * SECOND_NS)
    assert len(wire.dumps(events)) < 13 * len(events)
