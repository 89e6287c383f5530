import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from firstlight.state.errors import FirstlightError
from firstlight.state.ids.interner import Interner
from firstlight.state.ids.texts import Texts
from firstlight.state.ids.tie_break import id_hashes
from firstlight.state.links.events import Events, Expired, Subjects
from firstlight.stream.live import checkpoints
from firstlight.stream.storage import outbox, rejects, segments
from firstlight.stream.storage.erasure import forget
from firstlight.stream.storage.folder import StateFolder
from firstlight.stream.storage.manifest import Segment
from firstlight.stream.storage.progress import Progress
from firstlight.stream.storage.snapshot import Snapshot
from tests.live.support import batch, held_in, rows, rows_of, stored


def events(*users, rating=None):
    ratings = None if rating is None else np.full(len(users), rating, np.float32)
    return Events(Texts.of(users), Texts.of(["item"] * len(users)), np.arange(len(users)), ratings)


def alert(user, status="firing", kind="discoverer"):
    return {"id": f"{user}-{status}", "kind": kind, "status": status, "user": user}


def hash_of(text):
    names = Interner()
    return id_hashes(names, names.intern(Texts.of([text])))[0]


def dated(*alerts):
    return [{"timestamp": "2020-01-01T00:00:00Z", "episode": 1} | each for each in alerts]


def fill(state):
    with StateFolder(state) as folder:
        folder.stage([events("007", 'é\n"/'), events("7", rating=4.5)], [{"reason": "no user"}])
        folder.outbox.join("file")
        folder.outbox.add([alert("007"), alert("7")])
        folder.outbox.confirm("file", 1)
        folder.commit(Progress(now_ns=5), {"early_count": 3}, {"rising": b"weights"})


@pytest.mark.parametrize("source", ["written now", "format-1"])
def test_a_state_folder_gives_back_what_was_put_in(tmp_path, source):
    state = tmp_path / "state"
    if source == "written now":
        fill(state)
    else:  # written by an earlier release, and never to be made again
        shutil.copytree(Path(__file__).with_name("stored") / source, state)
    with StateFolder(state) as folder:
        assert folder.outbox.join("file") == [(2, alert("7"))]
    snapshot = Snapshot(state)
    assert stored(state) == [("007", "item", 0), ("7", "item", 0), ('é\n"/', "item", 1)]
    np.testing.assert_array_equal(next(snapshot.events()).rating, [np.nan, np.nan, 4.5])
    assert (snapshot.settings, snapshot.models()) == ({"early_count": 3}, {"rising": b"weights"})
    assert (snapshot.alerts(), snapshot.manifest.progress.now_ns) == ([alert("007"), alert("7")], 5)
    assert rows(state / "rejected.jsonl") == [{"reason": "no user"}]


def fill_with_removals(state):
    with StateFolder(state) as folder:
        folder.stage([batch(("erased", "a", 1), ("u", "old", 2))])
        folder.stage([batch(("u", "a", 3)), batch(("u", "a", 4), ("v", "a", 5), removed=[True, False])])
        folder.stage([], expired=[Expired(Texts.of(["old"]), np.array([2]))])
        folder.commit(Progress(now_ns=5))
    forget(state, Subjects(users=frozenset({"erased"})))


@pytest.mark.parametrize("source", ["written now", "format-2"])
def test_a_state_folder_gives_back_removals_and_tombstones(tmp_path, source):
    state = tmp_path / "state"
    if source == "written now":
        fill_with_removals(state)
    else:
        shutil.copytree(Path(__file__).with_name("stored") / source, state)
    with StateFolder(state) as folder:
        again = batch(("erased", "b", 5), ("w", "old", 2), ("w", "old", 3))
        assert folder.tombstones.covers(again).tolist() == [True, True, False]
    first, only = Snapshot(state).stored().ticks(None)
    assert first.expired_hashes.tolist() == [hash_of("old")]
    assert rows_of([only.events]) == [("u", "a", 3), ("u", "a", 4), ("v", "a", 5)]
    assert only.events.removed.tolist() == [False, True, False]


def test_a_folder_of_format_1_can_be_added_to_and_erased_from(tmp_path):
    state = shutil.copytree(Path(__file__).with_name("stored") / "format-1", tmp_path / "state")
    with StateFolder(state) as folder:
        folder.stage([batch(("7", "item", 9), removed=[True])])
        folder.commit()
    assert forget(state, Subjects(users=frozenset({'é\n"/'}))).events == 1
    assert stored(state) == [("007", "item", 0), ("7", "item", 0), ("7", "item", 9)]
    np.testing.assert_array_equal(next(Snapshot(state).events()).rating, [np.nan, 4.5])


def test_rejects_are_bounded_and_the_file_counts_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(rejects, "MOST_BYTES", 10_000)
    with StateFolder(tmp_path) as folder:
        for start in range(0, 3000, 100):
            folder.stage([], [{"line": line, "record": "x" * 20} for line in range(start, start + 100)], left_out=1)
            if start % 700:
                folder.commit()
                assert (tmp_path / "rejected.jsonl").stat().st_size <= 10_000
        kept = folder.rejects.rows()
    assert [row["line"] for row in kept] == list(range(3000 - len(kept), 3000)) != []
    assert sum(row.get("left_out", 1) for row in rows(tmp_path / "rejected.jsonl")) == 3030


def test_checkpoints_and_segments_are_bounded_by_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_FULL_BYTES", 25_000)
    monkeypatch.setattr(segments, "MOST_BYTES", 25_000)
    with StateFolder(tmp_path) as folder, closing(checkpoints.Checkpoints(folder, 1, None, print)) as held:
        for number in range(3):
            assert not held.is_full
            held.add(held_in(folder, events(str(number) * 10_000)))
        assert held.is_full
        folder.stage([events(f"{number:02}" * 5000) for number in range(20)])
        folder.commit()
        assert not folder.merge_segments()
    assert [segment.events for segment in folder.manifest.segments] == [2] * 10


def test_old_segments_that_have_shrunk_are_merged_too():
    small, large = [Segment(str(n), 0, 10, 0) for n in range(8)], Segment("large", 0, segments.MOST_EVENTS, 0)
    assert segments.due_for_merging([large, *small, large]) == small


def test_alerts_are_added_and_synced_while_the_outbox_is_being_rewritten(tmp_path):
    with StateFolder(tmp_path) as folder, ThreadPoolExecutor(1) as other:

        def meanwhile():
            folder.outbox.add([alert("new")])
            folder.outbox.sync()

        folder.outbox.add([alert("old"), alert("kept")])
        folder.outbox.revise(lambda entries: other.submit(meanwhile).result(30) or entries[1:])
    assert Snapshot(tmp_path).alerts() == [alert("kept"), alert("new")]


def test_what_was_staged_but_not_committed_is_dropped(tmp_path):
    fill(tmp_path)
    before = stored(tmp_path)
    with StateFolder(tmp_path) as folder:
        folder.stage([events("lost")], [{"reason": "read again"}])
    with StateFolder(tmp_path):
        assert stored(tmp_path) == before
        assert len(list((tmp_path / "segments").iterdir())) == len(rows(tmp_path / "rejected.jsonl")) == 1


def test_checkpoints_are_incremental_and_merged_under_a_reader(tmp_path):
    with StateFolder(tmp_path) as folder:
        for number in range(40):
            old = list(folder.manifest.segments)
            folder.stage([events(f"u{number:02}")])
            folder.commit()
            assert folder.manifest.segments[:-1] == old
            reader = Snapshot(tmp_path)
            folder.merge_segments()
            assert sum(map(len, reader.events())) == number + 1
    assert len(list((tmp_path / "segments").iterdir())) < 10
    assert [user for user, *_ in stored(tmp_path)] == [f"u{number:02}" for number in range(40)]


@pytest.mark.parametrize("size", [1, 1000, 250_000])
def test_merging_bounds_both_the_files_and_the_rewriting(size):
    held, rewritten, commits = [], 0, 1000
    for number in range(commits):
        held.append(Segment(str(number), 0, size, 0))
        if due := segments.due_for_merging(held):
            start, merged = held.index(due[0]), Segment(due[0].name, 0, sum(each.events for each in due), 0)
            held[start : start + len(due)] = [merged]
            rewritten += merged.events
    assert max(each.events for each in held) <= segments.MOST_EVENTS
    assert len(held) <= 30 + 3 * size * commits / segments.MOST_EVENTS
    assert rewritten <= size * commits * math.log2(commits)


def test_no_changed_byte_and_no_missing_file_goes_unnoticed(tmp_path):
    fill(tmp_path)
    fill_with_removals(tmp_path)

    def everything():
        snapshot = Snapshot(tmp_path)
        return snapshot.manifest, snapshot.alerts(), stored(tmp_path)

    for file in [tmp_path / "manifest.json", tmp_path / "outbox.log", *tmp_path.glob("[st]*/*")]:
        whole = file.read_bytes()
        for place in range(
            0, len(whole) - 1, 1 if len(whole) < 1000 else 13
        ):  # without its last byte, an outbox line is merely torn
            file.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
            with pytest.raises(FirstlightError, match=file.name):
                everything()
        file.unlink()
        with pytest.raises(FirstlightError, match=f"{file.name}|not a state folder"):
            everything()
        file.write_bytes(whole)


def test_a_damaged_model_is_left_out_so_that_it_is_learned_again(tmp_path, caplog):
    fill(tmp_path)
    next((tmp_path / "models").iterdir()).write_bytes(b"weighty")
    assert Snapshot(tmp_path).models() == {}
    assert "rising" in caplog.text


def test_a_later_format_is_refused(tmp_path):
    fill(tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'"format":3', b'"format":4'))
    with pytest.raises(FirstlightError, match=r"has format 4.*upgrade"):
        StateFolder(tmp_path)


def test_somebody_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "rejected.jsonl").write_text("mine\n")
    with pytest.raises(FirstlightError, match="new or empty folder"):
        StateFolder(tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("rejected.jsonl", "mine\n")]


def test_a_torn_line_of_the_outbox_is_dropped(tmp_path):
    fill(tmp_path)
    with (tmp_path / "outbox.log").open("ab") as file:
        file.write(b'1234abcd {"number":3,"al')
    with StateFolder(tmp_path) as folder:
        folder.outbox.add([alert("next")])
    assert Snapshot(tmp_path).alerts() == [alert("007"), alert("7"), alert("next")]


def test_compacting_the_outbox_keeps_each_subjects_last_alert_and_all_that_is_owed(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "HISTORY", 2)
    with StateFolder(tmp_path) as folder:
        folder.outbox.join("webhook")
        fickle = [alert("fickle", ("firing", "resolved")[n % 2]) | {"episode": n // 2 + 1} for n in range(20)]
        folder.outbox.add(dated(alert("steady"), *fickle))
        folder.outbox.confirm("webhook", 17)
        folder.outbox.compact(["webhook"])
        folder.outbox.add([alert("new")])
        folder.commit()
    with StateFolder(tmp_path) as folder:
        assert [entry.number for entry in folder.outbox.entries] == [1, 18, 19, 20, 21, 22]
        assert [entry.number for entry in folder.outbox.join("webhook")] == [18, 19, 20, 21, 22]


def test_ids_seen_once_cost_only_their_events(tmp_path):
    with StateFolder(tmp_path) as folder:
        folder.stage([events(*(f"once-{n:06}" for n in range(50_000)))])
        folder.commit()
    assert (tmp_path / "manifest.json").stat().st_size < 600
    assert sum(file.stat().st_size for file in (tmp_path / "segments").iterdir()) < 50_000 * 40
