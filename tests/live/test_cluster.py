"""Live runs of several workers and processes, each reading its own partitions and keeping its own share."""

import itertools
import pickle
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

from benchmarks.clusters import on_loopback
from benchmarks.harness import FIRSTLIGHT
from benchmarks.live_rig import LIVE, ClusterRun, hand_over_shares, state_of
from firstlight.operators.catalog.event_categories import EventCategories
from firstlight.state.errors import FirstlightError
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import DAY_NS, SECOND_NS, Events
from firstlight.stream.kafka.source import joined
from firstlight.stream.live.reports import Arrivals, Categories
from firstlight.stream.live.watermark import Watermark
from firstlight.stream.storage.manifest import read_manifest
from firstlight.stream.storage.progress import TopicProgress
from tests.live.support import T0, Site, crowd, event, feat, firstlight, replayed, rows, traces, until


@pytest.fixture
def site(kafka, tmp_path):
    return Site(kafka, tmp_path, partitions=4)


def spread(site, values):
    site.send(values, partition=itertools.cycle(range(4)).__next__)


def cluster(site, processes, *flags):
    outputs = ["--alerts-file", site.alerts_file, "--out", site.out, "--group", site.topic]
    where = site.kafka.address, site.topic, site.state
    return ClusterRun(on_loopback(processes), *where, *outputs, "--checkpoint-every", "100ms", *flags)


def test_each_process_keeps_what_it_reads_and_the_folder_resumes_at_any_size(site, tmp_path):
    def with_kinds(events):
        return [each | {"kind": each["item"].partition("-")[0]} for each in events]

    history, later = with_kinds(crowd()), with_kinds(feat("seer-1") + feat("other", T0 + 98))
    pl.DataFrame(history[::2]).write_csv(tmp_path / "history.csv")
    flags = ["--category", "kind", "--backfill", tmp_path / "history.csv"]
    spread(site, history[1::2])
    with cluster(site, 3, *flags) as run:
        run.wait_for(LIVE)
        spread(site, later)
        site.send([b"junk"], partition=2)
        until(lambda: len(site.story()) == 2 and site.rejects())
        until(lambda: read_manifest(site.state).events == len(history + later))
        assert all(traces(state_of(site.state, process), "seer-1") for process in range(3))
        subprocess.run([FIRSTLIGHT, "forget", "--user", "seer-1", "--state", site.state], check=True, timeout=120)
        assert not any(traces(state_of(site.state, process), "seer-1") for process in range(3))
        spread(site, with_kinds(feat("seer-1")))  # the old events, published again
        site.send(with_kinds([event("other", "novel-1", T0 + 500)]), partition=1)
        assert until(lambda: site.alerts()[3:])[0]["category"] == "novel"
        assert run.stop() == [0, 0, 0], run.log
    kept = [*crowd(), *feat("other", T0 + 98), event("other", "novel-1", T0 + 500)]
    assert site.scores() == replayed(kept)
    assert [row["source"] for row in site.rejects()] == [f"{site.topic}[2]"]

    assert "shares/1, " in firstlight("explain", "other", "--state", site.state).output
    assert "request to forget is kept" in firstlight("forget", "--user", "other", "--state", site.state).output
    with pytest.raises(FirstlightError, match="share 1 is lost"):
        site.run()

    hand_over_shares(site.state, 2)
    with (tmp_path / "history.csv").open("a") as file:  # now with events that the topic has brought
        pl.DataFrame(history[1::2]).write_csv(file, include_header=False)
    with cluster(site, 2, *flags, "--stop-at-end", "--workers", 2) as run:
        assert run.wait() == [0, 0], run.log
    assert site.scores() == replayed(crowd())
    assert read_manifest(site.state).events == len(crowd())

    shutil.move(state_of(site.state, 1) / "shares", site.state)
    assert "fan-0-0" in firstlight("explain", "fan-0-0", "--state", site.state).output
    assert site.run(category="kind")["events"] == len(site.stored()) == len(crowd())
    assert list((site.state / "shares").iterdir()) == []
    assert sorted(site.story()) == [(user, status) for user in ("other", "seer-1") for status in ("firing", "resolved")]


def test_workers_read_records_as_the_first_of_them_found_them_written(site):
    site.send([event(f"u{n}", "a") for n in range(30)], partition=3)
    with site.running(workers=4) as status:
        until(lambda: len(status.intake.positions) == 4)
        assert [list(each.topics[site.topic].offsets) for each in status.intake.positions] == [[0], [1], [2], [3]]
        site.send([{"user_id": "v", "item_id": "a", "timestamp": T0}], partition=1)
        until(site.rejects)
        site.send([event("w", "a")], partition=2)
        until(lambda: status.accepted == 31)
    assert site.run(workers=3, reread_from="2020-01-01")["events"] == 31
    assert len(rows(site.state / "rejected.jsonl")) == 1


def test_a_change_of_format_on_one_workers_partition_stops_all_and_loses_nothing(site):
    spread(site, crowd())
    with pytest.raises(FirstlightError, match="--user"), site.running(workers=2) as status:
        until(lambda: len(status.intake.positions) == 2)
        site.send([{"member": f"m{n}", "item": "a", "timestamp": T0} for n in range(300)], partition=1)
        status.ended.result(60)
    assert site.run(workers=2, user="member")["events"] == len(crowd()) + 300


def test_a_topic_is_made_anew_in_a_checkpoint_only_once_every_worker_has_seen_that():
    old, new = TopicProgress("old", {0: 50}), TopicProgress("new", {1: 0})
    assert joined([old, new], "old") == TopicProgress("old", {0: 50, 1: 0})
    assert joined([TopicProgress("new", {0: 0}), new], "old").id == "new"


@pytest.mark.parametrize("strays", [0, 1, 15])
def test_the_times_that_travel_are_few_and_move_the_clock_as_all_would(strays):
    rng, origins = np.random.default_rng(strays), np.repeat([0, 1, 2], 20_000)
    time_ns = (T0 + np.tile(np.arange(20_000), 3) * 10 + rng.integers(100, size=60_000)) * SECOND_NS
    time_ns[rng.choice(60_000, strays)] += 400 * DAY_NS
    sample, clocks = pickle.loads(pickle.dumps(whole := Arrivals(time_ns, "abc", origins))), []
    for arrivals in (whole, sample):
        (watermark := Watermark()).observe(*arrivals)
        watermark.advance("abc")
        clocks.append(watermark.now_ns)
    assert len(sample.time_ns) < 2000
    assert clocks[0] == clocks[1] < (T0 + 300_000) * SECOND_NS


def test_the_categories_that_travel_are_few_and_say_what_all_would():
    rng = np.random.default_rng(0)
    items, names = (Texts.of(rng.choice(each, 2000)) for each in (list("abcdefghij"), ["", "x", "y", "é"]))
    whole = Events(items, items, rng.integers(100, size=2000), category=names)
    sample, found = pickle.loads(pickle.dumps(Categories(whole))).events, []
    for events in (whole, sample):
        (categories := EventCategories()).add(events)
        found.append((categories.find(items).to_list(), sorted(categories.drop(items, 98).to_list())))
    assert len(sample) == 20
    assert found[0] == found[1]
