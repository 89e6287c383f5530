"""The shares of a state folder, with a folder for each process and no dataflow."""

import os
import pickle
import shutil
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from benchmarks.live_rig import hand_over_shares, state_of
from firstlight.state.errors import FirstlightError
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import Expired, Subjects
from firstlight.stream.storage.distribution import distribute
from firstlight.stream.storage.erasure import Erasure, forget
from firstlight.stream.storage.erasure_requests import Request
from firstlight.stream.storage.expiry import sweep_expired
from firstlight.stream.storage.folder import StateFolder
from firstlight.stream.storage.manifest import read_manifest
from firstlight.stream.storage.progress import Progress
from firstlight.stream.storage.shares import Shares
from firstlight.stream.storage.snapshot import Snapshot
from tests.live.support import batch, rows_of, stored, traces


class Elsewhere:
    """Another process's shares: all that goes there and back is pickled."""

    def __init__(self, served):
        self.served = served

    def call(self, method, *arguments):
        answer = Future()
        try:
            answer.set_result(pickle.loads(pickle.dumps(method(self.served, *pickle.loads(pickle.dumps(arguments))))))
        except BaseException as error:
            answer.set_exception(error)
        return answer


class Cluster:
    def __init__(self, folder, processes):
        self.folder, self.processes = folder, processes

    def stage(self, tag):
        """Three events in each share."""
        for share, process in enumerate(self.processes):
            process.served.hold(tag, batch(*((user, f"{tag}-{share}", 10 * share) for user in ("u", "v", "seer-1"))))
        self.folder.stage_held({share: [tag] for share in range(len(self.processes))})

    def stored(self):
        return rows_of(self.processes[each.share].served.read(each) for each in self.folder.manifest.segments)


@contextmanager
def started(state, size, others=None):
    with ExitStack() as stack:
        folder = stack.enter_context(StateFolder(state))
        others = others or [state_of(state, process) for process in range(1, size)]
        processes = [folder.shares, *(Elsewhere(stack.enter_context(closing(Shares(path)))) for path in others)]
        distribute(folder, processes, lambda: False)
        yield Cluster(folder, processes)


def fill(state, size, tags="abcd", others=None):
    with started(state, size, others) as cluster:
        for tag in tags:
            cluster.stage(tag)
            cluster.folder.commit()
        return cluster.stored()


def files(folder):
    return sorted(file for file in folder.rglob("*.arrow*"))


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    return tmp_path / "state"


@pytest.mark.parametrize("one_disk", [False, True])
def test_any_number_of_processes_gets_all_events_in_even_shares(state, one_disk):
    events = fill(state, 3, others=[state] * 2 if one_disk else None)
    for size in (4, 2, 6, 1, 3):
        hand_over_shares(state, size)
        with started(state, size, [state] * (size - 1) if one_disk else None) as cluster:
            assert cluster.stored() == events
            assert [len(cluster.folder.manifest.of_share(share)) for share in range(size)] == [12 // size] * size
        assert len(files(state.parent)) == 12


def test_processes_that_have_changed_places_hand_their_shares_over(state):
    events = fill(state, 3)
    with started(state, 3, [state_of(state, 2), state_of(state, 1)]) as cluster:
        assert cluster.stored() == events
    assert len(files(state.parent)) == 12


def test_what_any_process_staged_but_the_cluster_did_not_commit_is_dropped(state):
    events = fill(state, 3)
    with started(state, 3) as cluster:
        cluster.stage("lost")
    with started(state, 3) as cluster:
        assert cluster.stored() == events
    assert traces(state.parent, "lost-") == []


@pytest.mark.parametrize(
    ("process", "becomes", "message"),
    [
        (2, "lost", "share 2 is lost: no process has shares/2 .* 15 stored events"),
        (1, "stale", r"share 1 \(.*state-1/shares/1 of process 1\) is stale"),
        (1, "another", r"share 1 \(.*\) does not belong"),
        (0, "lost", r"share 1 \(.*\) does not belong"),
        (0, "stale", "state of process 0 is stale: share 1"),
    ],
)
def test_a_lost_or_stale_share_is_refused_by_name_and_nothing_is_deleted(state, tmp_path, process, becomes, message):
    fill(state, 3)
    shutil.copytree(own := state_of(state, process), tmp_path / "stale")
    events = fill(state, 3, "e")
    fill(tmp_path / "other", 2)
    state_of(tmp_path / "other", 1).rename(tmp_path / "another")
    own.rename(tmp_path / "sound")
    if becomes != "lost":
        (tmp_path / becomes).rename(own)
    with pytest.raises(FirstlightError, match=message), started(state, 3):
        pass
    shutil.rmtree(own, ignore_errors=True)
    (tmp_path / "sound").rename(own)
    assert fill(state, 3, "") == events


def test_another_process_s_folder_is_no_state_folder(state):
    fill(state, 2)
    with pytest.raises(FirstlightError, match="the folder of process 0"):
        StateFolder(state_of(state, 1))


def test_merging_and_expiry_work_within_each_share_and_leave_held_events_last(state):
    with started(state, 3) as cluster:
        folder = cluster.folder
        for tag in "abcdefghi":
            cluster.stage(tag)
            folder.commit(Progress(held=1))
        assert not folder.merge_segments()
        folder.stage([], expired=[Expired(Texts.of(["a-0", "b-2"]), np.array([0, 20]))])
        folder.commit(Progress())
        events = cluster.stored()
        assert folder.merge_segments()
        assert (cluster.stored(), len(files(state.parent))) == (events, 3)
        list(sweep_expired(folder))
        assert cluster.stored() == [each for each in events if each[1] not in ("a-0", "b-2")] != events


def test_a_crash_at_any_write_of_a_resize_a_commit_or_an_erasure_loses_nothing(state, tmp_path, monkeypatch):
    class Crash(BaseException):
        pass

    def crashing(_descriptor):
        if not next(syncs_left, None):
            raise Crash

    def erase(cluster):
        while request := Request.oldest(cluster.folder.path):
            list((erasure := Erasure(cluster.folder, request)).erase_events())
            erasure.finish(0)

    for crash_at in range(1000):
        syncs_left, state = iter([True] * 10_000), tmp_path / str(crash_at) / "state"
        monkeypatch.setattr(os, "fsync", crashing)
        kept = [each for each in fill(state, 3, "a") if each[0] != "seer-1"]
        hand_over_shares(state, 2)
        Request.submit(state, Subjects(users=frozenset({"seer-1"})))
        syncs_left, has_ended = iter([True] * crash_at), False
        with suppress(Crash), started(state, 2) as cluster:
            cluster.stage("new")
            erase(cluster)
            cluster.folder.commit()
            has_ended = True
        syncs_left = iter([True] * 10_000)
        with started(state, 2) as cluster:
            erase(cluster)
            new = [(user, f"new-{share}", 10 * share) for user in "uv" for share in range(2)]
            assert cluster.stored() in ([sorted(kept + new)] if has_ended else [kept, sorted(kept + new)])
        assert traces(state.parent, "seer-1") == []
        if has_ended:
            break
    assert 30 < crash_at < 200


@pytest.mark.parametrize("source", ["written now", "format-3"])
def test_a_folder_with_its_shares_at_hand_is_read_and_erased_from_without_a_run(state, source):
    if source == "written now":
        fill(state, 2, "a", others=[state])
    else:  # written by an earlier release, and never to be made again
        shutil.copytree(Path(__file__).with_name("stored") / source, state)
    assert forget(state, Subjects(users=frozenset({"seer-1"}))).events == 2
    assert stored(state) == [("u", "a-0", 0), ("u", "a-1", 10), ("v", "a-0", 0), ("v", "a-1", 10)]
    assert (traces(state, "seer-1"), read_manifest(state).processes) == ([], 2)
    shutil.rmtree(state / "shares")
    with pytest.raises(FirstlightError, match="shares/1 must be"):
        next(Snapshot(state).events())
