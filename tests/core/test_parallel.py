import numpy as np
import pytest

import firstlight
from benchmarks.logs import Shape, generate
from firstlight.state.native import parallel
from firstlight.state.native.arrays import Scratch


def test_a_replay_gives_the_same_on_any_number_of_threads(monkeypatch):
    log = generate(Shape(200_000, 3000, 40_000), planted=5)
    monkeypatch.setattr(parallel, "_LEAST_ROWS", 100)
    results = []
    for threads in 1, 3:
        monkeypatch.setattr(parallel, "_THREADS", threads)
        results.append(firstlight.replay(log, ticks=4))
    alone, shared = results
    assert alone.users["graded_links"].sum() > 100_000 and alone.alert_records
    assert alone.users.equals(shared.users) and alone.alert_records == shared.alert_records


def test_an_error_in_any_call_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(parallel, "_THREADS", 2)
    with pytest.raises(ZeroDivisionError):
        parallel.in_parallel(10**6, lambda: 1, lambda: 1 / 0)


def test_scratch_is_used_again_until_much_less_is_needed():
    scratch = Scratch(np.int64)
    (large,), (similar,), (small,) = (scratch.columns(rows) for rows in (1000, 900, 10))
    assert np.shares_memory(large, similar) and not np.shares_memory(large, small)
