"""`firstlight forget`, with a run going and without."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import orjson
import polars as pl
import pytest
import urllib3

from benchmarks.harness import FIRSTLIGHT
from benchmarks.live_rig import LIVE, Run
from firstlight.operators.alerts.tracker import AlertTracker
from firstlight.operators.branches.protocol import Finding
from firstlight.state.links.events import Subjects
from firstlight.stream.storage import disk
from firstlight.stream.storage.disk import json_lines
from firstlight.stream.storage.erasure import finish_requests, forget
from firstlight.stream.storage.erasure_requests import Request
from firstlight.stream.storage.folder import StateFolder
from firstlight.stream.storage.progress import Progress
from firstlight.stream.storage.rejects import mentions
from firstlight.stream.storage.snapshot import Snapshot
from scripts.kafka import free_port
from tests.live.support import T0, batch, crowd, event, feat, firstlight, replayed, rows, stored, traces, until

SEER = Subjects(users=frozenset({"seer-1"}))


def test_a_forgotten_user_is_resolved_and_leaves_no_trace(site):
    site.send([*crowd(), *feat("seer-1"), *feat("other", T0 + 98), event("seer-1", "a", "never")])
    site.run()
    site.send([event("seer-1", "novelty", T0 + 500)])
    site.run()
    assert len(traces(site.state, "seer-1")) >= 3
    result = firstlight("forget", "--user", "seer-1", "--state", site.state)
    assert "Events erased: 16. Alerts erased: 2.\nAlerts resolved: 1.\nNotices that hold an id" in result.output
    assert traces(site.state, "seer-1") == ["outbox.log"]
    site.run()
    assert [status for user, status in site.story() if user == "seer-1"] == ["firing", "resolved"]
    assert site.alerts()[-1]["reason"] == "forgotten"
    assert traces(site.state, "seer-1") == traces(site.out, "seer-1") == []
    assert site.scores() == replayed(crowd() + feat("other", T0 + 98))
    assert len(site.rejects()) == 1


def test_a_forgotten_item_leaves_the_evidence_of_other_alerts(site):
    log = crowd() + feat("seer")
    site.send(log)
    site.run()
    item = site.alerts()[0]["evidence"]["items"][-1]["item"]
    assert "Events erased: 21." in firstlight("forget", "--item", item, "--state", site.state).output
    assert traces(site.state, f'"{item}"') == []
    site.run()
    assert site.scores() == replayed([each for each in log if each["item"] != item])
    assert site.story() == [("seer", "firing")]


@pytest.mark.parametrize(("checkpoint_every", "workers"), [("100ms", 1), ("1h", 2)])
def test_a_run_erases_many_ids_from_memory_disk_and_the_api(site, tmp_path, checkpoint_every, workers):
    port, doomed = free_port(), ["seer-1", *(f"idler-{n}" for n in range(100, 150))]
    (tmp_path / "ids").write_text("\r\n".join(doomed) + "\n\n")

    def get(path):
        return urllib3.request("GET", f"http://127.0.0.1:{port}/api/{path}")

    log = [*crowd(), *feat("seer-1"), *feat("other", T0 + 98), event("seer-1", "a", "never")]
    site.send(log)
    settings = {"checkpoint_every": checkpoint_every, "workers": workers, "rising": True, "horizon": "1h"}
    with site.running(http=f"127.0.0.1:{port}", **settings):
        site.send([event("seer-1", "novelty", T0 + 500)])
        until(lambda: b"novelty" in get("alerts").data)
        assert b'"hit-7"' in get("alerts").data
        result = firstlight("forget", "--users-file", tmp_path / "ids", "--item", "hit-7", "--state", site.state)
        assert result.stdout.endswith("Alerts erased: 2.\nAlerts resolved: 1.\n")
        assert site.alerts()[-1]["reason"] == "forgotten"
        for text in ("seer-1", "idler-149", "hit-7"):
            assert traces(site.state, text) == []
        assert get("user?id=seer-1").status == get("item?id=hit-7").status == 404
        for path in ("alerts", "user?id=other", "users", "search?q=seer"):
            answer = get(path)
            assert (answer.status, b"seer-1" in answer.data, b'"hit-7"' in answer.data) == (200, False, False)
        site.send([event("other", "sequel", T0 + 600)])
        until(lambda: site.alerts()[-1].get("item") == "sequel")
    kept = [each for each in log if each["user"] not in doomed and each["item"] != "hit-7"]
    assert site.scores() == replayed([*kept, event("other", "sequel", T0 + 600)])
    assert len(site.stored()) == len(kept) + 1
    assert traces(site.state, "seer-1") == traces(site.out, "seer-1") == []


def test_a_cluster_erases_too(site):
    site.send(crowd() + feat("seer-1") + feat("other", T0 + 98))
    cluster = ["--addresses", ",".join(f"127.0.0.1:{free_port()}" for _ in range(2)), "--alerts-file", site.alerts_file]
    where = site.kafka.address, site.topic, site.state
    with Run(*where, *cluster, "--process-id", 1), Run(*where, *cluster, "--out", site.out) as first:
        first.wait_for(LIVE)
        subprocess.run([FIRSTLIGHT, "forget", "--user", "seer-1", "--state", site.state], check=True, timeout=120)
        assert traces(site.state, "seer-1") == []
        assert first.stop() == 0, first.log
    assert site.scores() == replayed(crowd() + feat("other", T0 + 98))


def test_earlier_events_stay_out_whatever_their_source_and_later_ones_alert_under_a_new_id(site, tmp_path):
    history = tmp_path / "history.csv"
    pl.DataFrame(crowd() + feat("seer-1")).write_csv(history)
    site.run(backfill=[history])
    site.send([event("seer-1", "unread", T0 + 900), event("seer-1", "a", "never"), event("u", "a")])
    firstlight("forget", "--user", "seer-1", "--state", site.state)
    with history.open("a") as file:
        file.write(f"seer-1,appended,{T0 + 900}\nseer-1,a,never\n")
    site.send(feat("seer-1"))  # the old events, published again
    site.run(backfill=[history])
    assert traces(site.state, "seer-1") == []
    assert (len(site.stored()), len(site.rejects())) == (len(crowd()) + 1, 2)

    fans = [event(f"fan-{h}-{n}", f"later-{h}", T0 + 1000 + n) for h in range(15) for n in range(30)]
    duds = [event(f"idler-{n % 500}", f"flop-{n // 2}", T0 + 999 + n % 5) for n in range(4000)]
    site.send(fans + duds + [event("seer-1", f"later-{h}", T0 + 999) for h in range(15)])
    site.run()
    assert site.story() == [("seer-1", status) for status in ("firing", "resolved", "firing")]
    assert len({alert["id"] for alert in site.alerts()}) == 3


def test_reading_the_topic_again_brings_nobody_back_and_stores_nothing_twice(real_site):
    real_site.send([event("seer-1", "a"), event("u", "a"), event("u", "b")])
    real_site.run()
    firstlight("forget", "--user", "seer-1", "--state", real_site.state)
    assert real_site.run(reread_from="2020-01-01")["users"] == 1
    assert [user for user, *_ in real_site.stored()] == ["u", "u"]


def test_on_a_feed_of_the_present_all_that_is_dated_before_the_erasure_stays_out(tmp_path):
    now_ns, hour_ns = time.time_ns(), 3600 * 10**9
    with StateFolder(tmp_path) as folder:
        folder.commit(Progress(now_ns=now_ns - 5 * hour_ns))
    forget(tmp_path, SEER)
    read = batch(("seer-1", "a", now_ns - hour_ns), ("seer-1", "a", now_ns + hour_ns), ("seer-10", "a", 0))
    just_written = lambda rows: rows * 0 + 2 * now_ns // 10**6  # noqa: E731
    assert Snapshot(tmp_path).tombstones.covers(read, just_written).tolist() == [True, False, False]


def fill(state):
    """The id is in two segments, the settings, the rejects, the outbox and undelivered.jsonl."""
    alerts = AlertTracker()
    own = alerts.announce(Finding("discoverer", "firing", {"user": "seer-1"}, 1, {}), 1)
    other = alerts.announce(Finding("rising_item", "firing", {"item": "a"}, 1, {"adopters": [{"user": "seer-1"}]}), 1)
    with StateFolder(state) as folder:
        folder.stage([batch(("seer-1", "a", 1), ("u", "a", 2))], [{"reason": "r", "record": "seer-1,a"}])
        folder.stage([batch(("seer-1", "b", 2**62))], [{"reason": "r", "record": "seer-1x,a"}])
        folder.outbox.add([own, other])
        folder.commit(Progress(now_ns=2), {"ignore_user": ["seer-1", "bot"]})
    refused = [{"sink": "webhook", "reason": "HTTP 400: who is seer-1?", "alert": each} for each in (own, other)]
    (state / "undelivered.jsonl").write_bytes(json_lines(refused))


def assert_erased(state):
    with StateFolder(state) as folder:
        finish_requests(folder)
        assert [entry.alert.get("reason") for entry in folder.outbox.entries] == [None, "forgotten"]
        folder.outbox.compact([])
        assert folder.tombstones.covers(batch(("seer-1", "b", 2**62))).all()
    assert stored(state) == [("u", "a", 2)]
    assert [row["record"] for row in rows(state / "rejected.jsonl")] == ["", "seer-1x,a"]
    assert [row["alert"]["adopters"] for row in rows(state / "undelivered.jsonl")] == [[]]
    assert traces(state, "seer-1") == ["rejected.jsonl"]


def test_a_crash_at_any_write_is_made_good_by_the_folders_next_holder(tmp_path, monkeypatch):
    class Crash(BaseException):
        pass

    def crashing(*_):
        if not syncs_left:
            raise Crash
        syncs_left.pop()

    for crash_at in range(1000):
        syncs_left = [None] * 1000
        monkeypatch.setattr(disk.os, "fsync", crashing)
        fill(state := tmp_path / str(crash_at))
        Request.submit(state, SEER)
        try:
            with StateFolder(state) as folder:
                syncs_left = [None] * crash_at
                finish_requests(folder)
        except Crash:
            syncs_left = [None] * 1000
            assert_erased(state)
        else:
            break
    assert 15 < crash_at < 100


def test_the_command_does_the_work_itself_if_the_folders_holder_ends_first(tmp_path):
    fill(tmp_path)
    waiting = []
    with ThreadPoolExecutor(1) as thread:
        with StateFolder(tmp_path):
            forgotten = thread.submit(forget, tmp_path, SEER, lambda: waiting.append(True))
            until(lambda: waiting)
        assert forgotten.result(60).events == 2
    assert_erased(tmp_path)
    assert list((tmp_path / "forget").iterdir()) == []


@pytest.mark.parametrize("user", ["plain", "Zoë d'Arc", 'say "hi", \\ bye', "a.b@c.example"])
def test_a_reject_that_is_read_again_does_not_bring_the_id_back(tmp_path, user):
    with StateFolder(tmp_path):
        pass
    forget(tmp_path, Subjects(users=frozenset({user})))
    records = [orjson.dumps({"user": user}).decode(), f"{user}\titem\tnever", f"\0H{user}Bi", '{"user": "other"}']
    with StateFolder(tmp_path) as folder:
        folder.stage([], [{"reason": "no time", "record": record} for record in records])
        folder.commit()
    assert [row["record"] for row in rows(tmp_path / "rejected.jsonl")] == ["", "", "", records[3]]


def test_a_text_mentions_an_id_as_a_whole_word_or_anywhere_if_it_is_binary():
    texts = ["12,a", "123,412", "123,12", '{"u":"Zo\\u00eb"}', "\0H12B", "\0H1"]
    assert mentions(texts, {"12", "Zoë"}) == [True, False, True, True, True, False]


def test_bad_arguments_are_said_so(tmp_path):
    fill(state := tmp_path / "state")

    def said(*arguments, **options):
        return firstlight("forget", "--state", state, *arguments, **options).output

    assert "holds no event" in said("--user", "nobody")
    assert "not a state folder" in said("--user", "u", "--state", tmp_path / "typo")
    assert not (tmp_path / "typo").exists()
    assert "--user ID or --item ID" in said()
    assert "UTF-8" in said("--items-file", "-", input=b"\xff\n")
    assert "at most 100,000" in said("--users-file", "-", input="\n".join(map(str, range(100_001))))
    assert "No such file" in said("--users-file", tmp_path / "typo")
    assert (state / "forget").stat().st_mode & 0o077 == 0
