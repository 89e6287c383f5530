"""Several processes, on loopback and in network namespaces of their own."""

import json
import subprocess
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pytest

import firstlight
from benchmarks import clusters
from benchmarks.harness import FIRSTLIGHT
from benchmarks.live_rig import LIVE, Run
from firstlight.stream.formats.lines import BLOCK_BYTES
from firstlight.stream.runtime.settings import WorkerSettings
from tests.core.logs import table_of, town
from tests.live.broker import kafka  # noqa: F401
from tests.live.support import Site, crowd, eclipse, event, feat, replayed, until


@pytest.fixture
def log(tmp_path):
    table_of(town()).write_csv(tmp_path / "log.csv")
    return tmp_path / "log.csv"


def on_loopback():
    return clusters.on_loopback(2).flags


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


@pytest.mark.skipif(not clusters.can_make_namespaces(), reason="network namespaces need root and iproute2")
def test_two_hosts_give_what_one_worker_gives(log):
    with clusters.in_namespaces(2) as hosts:
        assert [code for _, code in replay_on_two(log, [*hosts.flags, "--workers", "2"], hosts.prefixes)] == [0, 0]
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
def test_each_process_reads_its_share_of_a_text_file(tmp_path, name):
    log = saved_in_many_blocks(tmp_path / name)
    flags = [*on_loopback(), "--event-field", "kind", "--event-type", "like"]
    assert [code for _, code in replay_on_two(log, flags)] == [0, 0]
    files = ("users.jsonl", "alerts.jsonl", "rejected.jsonl")
    assert_same_as_one_worker(log, files, event_field="kind", event_type="like")
    together, alone = (json.loads((tmp_path / out / "summary.json").read_text()) for out in ("out", "alone"))
    assert together["filtered"] == alone["filtered"] > 0


@pytest.mark.parametrize("fault", ["has no file log.csv, of which it is to read a share", "is not the same file in"])
def test_a_process_that_sees_another_file_or_none_is_refused_by_name(log, fault):
    (elsewhere := log.parent / "elsewhere").mkdir()
    if "same" in fault:
        (elsewhere / log.name).write_bytes(log.read_bytes()[:-2] + b"x\n")
    folders = [["env", "--chdir", folder] for folder in (log.parent, elsewhere)]
    for errors, code in replay_on_two(Path(log.name), on_loopback(), folders):
        assert code == 1
        assert all(words in errors.splitlines()[-1] for words in (fault, "log.csv", "process 1"))


def test_a_log_that_process_0_cannot_find_ends_every_process(tmp_path):
    for errors, code in replay_on_two(tmp_path / "absent.csv", on_loopback()):
        assert code == 1
        assert errors.endswith("absent.csv: no such file or folder\n")


def test_side_branches_work_in_a_cluster(log):
    table_of(town()).with_columns(rating=5).write_csv(log)
    awards = log.with_name("awards.csv")
    awards.write_text("item\ni62\ni187\ni312\n")
    flags = [*on_loopback(), "--rising", "--horizon", "1d", "--awards", awards]
    assert [code for _, code in replay_on_two(log, flags)] == [0, 0]
    files = ("users.jsonl", "alerts.jsonl", "forecasts.jsonl")
    assert_same_as_one_worker(log, files, rising=True, horizon="1d", awards=awards)


def test_processes_with_different_settings_are_refused(log):
    for errors, code in replay_on_two(log, on_loopback(), second_flags=["--rule", "paper"]):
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
