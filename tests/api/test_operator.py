from datetime import timedelta

import bytewax.operators as op
import bytewax.testing as testing
import numpy as np
import pyarrow as pa
import pytest
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir

import firstlight
from firstlight.embedding.journal import Journal
from firstlight.operators.engine.ticks import Outcome, Totals
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import DAY_NS, Events, Expired
from tests.api.rig import AWKWARD, MARKUP

NEW = {"user": MARKUP, "item": "new", "timestamp": 1_300_000_000, "rating": 5}


def flow_of(records, **settings):
    flow, alerts, rejects = Dataflow("theirs"), [], []
    found = firstlight.detect("find", op.input("in", flow, testing.TestingSource(records, 1000)), **settings)
    op.output("alerts", found.alerts, testing.TestingSink(alerts))
    op.output("rejects", found.rejects, testing.TestingSink(rejects))
    return flow, alerts, rejects


def alerting(alerts):
    last = {alert["user"]: alert["status"] for alert in alerts if alert["kind"] == "discoverer"}
    return {user for user, status in last.items() if status == "firing"}


@pytest.mark.parametrize("workers", [1, 2])
def test_it_finds_the_planted_users_and_passes_on_rejects(log, workers):
    flow, alerts, rejects = flow_of([*log.to_dicts(), "junk"])
    testing.cluster_main(flow, [], 0, worker_count_per_proc=workers)
    assert alerting(alerts) == set(AWKWARD)
    assert rejects == [(b"junk", "not valid JSON")]


def test_an_alert_leaves_when_the_stream_goes_quiet(log):
    pause = testing.TestingSource.PAUSE(timedelta(seconds=0.5))
    flow, alerts, _ = flow_of([*log.to_dicts(), pause, NEW, pause, testing.TestingSource.ABORT()])
    testing.run_main(flow)  # an abort skips the end of input, and so the last flush
    assert alerts[-1]["item"] == "new"


def test_recovery_brings_back_the_events_and_the_open_alerts(log, features, tmp_path):
    records = log.to_dicts()
    # A pick has the cutoff from before its tick, so the log must have been scored by the time that it comes.
    after = [*records[22_500:], testing.TestingSource.PAUSE(timedelta(seconds=0.5)), NEW]
    flow, alerts, _ = flow_of([*records[:22_500], testing.TestingSource.ABORT(), *after], **features)
    init_db_dir(tmp_path, 1)
    for _ in range(2):
        before = len(alerts)
        testing.run_main(flow, epoch_interval=timedelta(0), recovery_config=RecoveryConfig(tmp_path))
    assert 0 < before < len(alerts)
    assert alerting(alerts) == set(AWKWARD)
    # Bytewax goes back to its last finished epoch, so the very last alerts before the crash may come again.
    resent = {alert["id"] for alert in alerts[before:]}
    assert {alert["tick"] for alert in alerts[:before] if alert["id"] in resent} <= {alerts[before - 1]["tick"]}

    (pick,) = (alert for alert in alerts if alert["kind"] == "pick" and alert["item"] == "new")
    assert pick["evidence"]["cutoff"] == firstlight.replay(log).summary["cutoff"]


def test_a_journal_of_format_1_opens():
    text = pa.large_string()
    columns = {"user": pa.array(["u", "v"], text), "item": pa.array(["a", "a"], text), "time_ns": [7, 5]}
    batch, page = pa.record_batch(columns | {"rating": pa.array([4, 5], pa.float32())}), pa.BufferOutputStream()
    with pa.ipc.new_stream(page, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(batch)
    journal = Journal({"format": 1, "pages": (page.getvalue().to_pybytes(),), "alerts": ('{"id":"1"}',)})
    _, tick = journal.stored().ticks(None)
    assert (tick.events.user.to_list(), tick.events.rating.tolist(), tick.now_ns) == (["u", "v"], [4, 5], 7)
    assert journal.alerts() == [{"id": "1"}]


def test_sweeps_leave_few_pages_and_a_snapshot_has_nothing_that_expired():
    journal = Journal(None, retain_ns=DAY_NS)
    for day in range(1, 40):
        events = Events(Texts.of(["a", "b"]), Texts.of(["lasting", f"item-{day}"]), np.full(2, day * DAY_NS))
        expired = Expired(Texts.of([f"item-{day - 1}"]), np.array([(day - 1) * DAY_NS]))
        journal.add(events, Outcome(day, day * DAY_NS, Totals(), [], expired=expired))
        assert len(journal.snapshot()["pages"]) == 1
    (kept,) = journal.stored().parts
    assert sorted(kept.item.to_list()) == ["item-39", *["lasting"] * 39]
