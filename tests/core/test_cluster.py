"""Several processes, on loopback and in network namespaces of their own."""

import json
import os
import pickle
import shutil
import subprocess
import time
import uuid
from contextlib import ExitStack

import polars as pl
import pytest

import firstlight
from benchmarks.harness import FIRSTLIGHT
from benchmarks.live_rig import LIVE, Run
from firstlight.operators.units import rfc3339
from firstlight.stream.formats.lines import BLOCK_BYTES
from firstlight.stream.formats.log import Log
from firstlight.stream.formats.settings import ReadSettings
from firstlight.stream.runtime.settings import WorkerSettings
from scripts.kafka import free_port
from tests.core.logs import table_of, town
from tests.live.broker import kafka  # noqa: F401
from tests.live.support import Site, crowd, eclipse, event, feat, replayed, until


@pytest.fixture
def log(tmp_path):
    table_of(town()).write_csv(tmp_path / "log.csv")
    return tmp_path / "log.csv"


@pytest.fixture
def namespaces():
    """Two hosts, 10.77.0.1 and 10.77.0.2, joined to each other and to nothing else."""
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    names = [f"firstlight-{uuid.uuid4().hex[:8]}" for _ in range(2)]
    with ExitStack() as stack:
        for name in names:
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
        steps = [f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}"]
        for host, name in enumerate(names, start=1):
            steps += [f"-n {name} address add 10.77.0.{host}/30 dev wire", f"-n {name} link set wire up"]
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield [["ip", "netns", "exec", name] for name in names]


def on_loopback():
    return ["--addresses", ",".join(f"127.0.0.1:{free_port()}" for _ in range(2))]


def replay_on_two(log, flags, prefixes=((), ()), second_flags=()):
    """Each process's exit code and errors."""
    command = [FIRSTLIGHT, "replay", log, "--out", log.parent / "out", *flags, "--process-id"]
    commands = [[*prefixes[0], *command, "0"], [*prefixes[1], *command, "1", *second_flags]]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen(each, stderr=subprocess.PIPE, text=True)) for each in commands
        ]
        for process in processes:
            stack.callback(process.kill)
        return [(process.communicate(timeout=300)[1], process.returncode) for process in processes]


def assert_same_as_one_worker(log, files=("users.jsonl", "alerts.jsonl"), **settings):
    firstlight.replay(log, out=log.parent / "alone", **settings)
    for name in files:
        assert (log.parent / "out" / name).read_text() == (log.parent / "alone" / name).read_text() != ""


def test_two_hosts_give_what_one_worker_gives(log, namespaces):
    flags = ["--addresses", "10.77.0.1:2101,10.77.0.2:2101", "--trusted-network", "--workers", "2"]
    assert [code for _, code in replay_on_two(log, flags, namespaces)] == [0, 0]
    assert_same_as_one_worker(log)


def saved_in_many_blocks(path):
    """The town, padded to five blocks, with an unusable record in each."""
    table = table_of(town())
    table = table.with_columns(
        user=pl.when(pl.int_range(pl.len()) % 1000 != 7).then("user"),
        kind=pl.when(pl.int_range(pl.len()) % 1000 != 8).then(pl.lit("like")).otherwise(pl.lit("view")),
        padding=pl.lit("x" * (9 * BLOCK_BYTES // 2 // len(table))),
    )
    (table.write_csv if path.suffix == ".csv" else table.write_ndjson)(path)
    return path


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_other_processes_decode_their_share_of_a_text_file(tmp_path, name):
    log = saved_in_many_blocks(tmp_path / name)
    cluster = WorkerSettings(addresses=on_loopback()[1])
    chunks = list(Log(log, ReadSettings(), ratings=False, now_ns=time.time_ns(), cluster=cluster))
    assert [chunk.encoded is not None for chunk in chunks] == [False, True, False, True, False]

    flags = [*on_loopback(), "--event-field", "kind", "--event-type", "like"]
    assert [code for _, code in replay_on_two(log, flags)] == [0, 0]
    files = ("users.jsonl", "alerts.jsonl", "rejected.jsonl")
    assert_same_as_one_worker(log, files, event_field="kind", event_type="like")
    together, alone = (json.loads((tmp_path / out / "summary.json").read_text()) for out in ("out", "alone"))
    assert together["filtered"] == alone["filtered"] > 0


def test_small_files_are_shared_out_too_and_keep_the_first_ones_order_of_day_and_month(tmp_path):
    for number, day in enumerate((15, 1, 2, 3)):
        (tmp_path / f"{number}.csv").write_text(f"user,item,time\nann,{number},{day:02}/04/2024\n")
    cluster = WorkerSettings(addresses=on_loopback()[1])
    chunks = list(Log(tmp_path, ReadSettings(), ratings=False, now_ns=time.time_ns(), cluster=cluster))
    lent = [pickle.loads(pickle.dumps(chunk.encoded))()[0] for chunk in chunks if chunk.encoded]
    assert [rfc3339(events.time_ns[0])[:10] for events in lent] == ["2024-04-01", "2024-04-03"]


@pytest.mark.parametrize(
    "later", [("15/04/2024", "01/04/2024", "02/04/2024", "03/04/2024"), (1712 * 10**9, *[1712 * 10**6] * 3)]
)
def test_a_form_of_times_first_met_in_another_process_holds_for_the_rest(tmp_path, later):
    (log := tmp_path / "log").mkdir()
    for number, written in enumerate(("2024-03-01", *later)):
        rows = [f"ann,{number},{written},like", f"bob,{number},{written},view", f"cy,{number},2024-03-02,like"]
        (log / f"{number}.csv").write_text("\n".join(["user,item,time,type", *rows, f",{number},{written},like"]))
    assert [code for _, code in replay_on_two(log, [*on_loopback(), "--event-type", "like"])] == [0, 0]
    assert_same_as_one_worker(log, ("users.jsonl", "rejected.jsonl"), event_type="like")
    together, alone = (json.loads((tmp_path / out / "summary.json").read_text()) for out in ("out", "alone"))
    assert together | {"settings": None} == alone | {"settings": None}


def test_side_branches_work_in_a_cluster(log):
    table_of(town()).with_columns(rating=5).write_csv(log)
    awards = log.with_name("awards.csv")
    awards.write_text("item\ni62\ni187\ni312\n")
    flags = [*on_loopback(), "--rising", "--horizon", "1d", "--awards", awards]
    assert [code for _, code in replay_on_two(log, flags)] == [0, 0]
    files = ("users.jsonl", "alerts.jsonl", "forecasts.jsonl")
    assert_same_as_one_worker(log, files, rising=True, horizon="1d", awards=awards)


def test_processes_with_different_settings_are_refused(log):
    for errors, code in replay_on_two(log, on_loopback(), second_flags=["--early-count", "3"]):
        assert code == 1
        assert errors.splitlines()[-1] == "Error: the processes of a cluster must be given the same settings"
    assert not (log.parent / "out").exists()


def test_an_address_off_loopback_needs_a_trusted_network():
    with pytest.raises(firstlight.FirstlightError, match="--trusted-network"):
        WorkerSettings(addresses="localhost:2101,worker.invalid:2101")
    assert WorkerSettings(addresses="localhost:2101,[::1]:2102,127.0.0.2:2103", workers=2).shards == 6


def test_a_killed_cluster_resumes_with_another_worker_count(kafka, tmp_path):  # noqa: F811
    site, before, after = Site(kafka, tmp_path), crowd() + feat("seer"), [event("late", "hit-0"), *eclipse()]
    site.send(before)
    flags = [kafka.address, site.topic, site.state, *on_loopback(), "--alerts-file", site.alerts_file]
    with Run(*flags) as first, Run(*flags, "--process-id", 1) as second:
        first.wait_for(LIVE)
        until(site.story)
        second.process.kill()
        site.send(after)
        assert first.wait() == 1
        assert "lost the other processes" in first.log
        assert "Traceback" not in first.log
    site.run(workers=3)
    assert site.scores() == replayed(before + after)
    assert site.story() == [("seer", "firing"), ("seer", "resolved")]
