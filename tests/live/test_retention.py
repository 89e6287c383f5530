"""Expired events stay out at a restart, and leave the disk."""

from contextlib import closing

import numpy as np
import polars as pl

from firstlight.embedding.journal import Journal
from firstlight.operators.engine.ticks import Outcome, Totals
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import Expired
from firstlight.stream.live.checkpoints import Checkpoints
from firstlight.stream.storage.expiry import sweep_expired
from firstlight.stream.storage.folder import StateFolder
from firstlight.stream.storage.progress import Progress
from firstlight.stream.storage.snapshot import Snapshot
from firstlight.stream.storage.tombstones import hashes_of, sweep_is_due
from tests.live.support import T0, batch, event, firstlight, held_in, replayed, rows_of, stored, traces, until

DAY_S = 86_400


def expired(item, through_ns):
    return Expired(Texts.of([item]), np.array([through_ns]))


def restored(stored_events):
    """The hashes and the events that an engine would be given."""
    first, *others = stored_events.ticks(None)
    return set(first.expired_hashes), rows_of(tick.events for tick in others)


def hashes(*items):
    return set(hashes_of(Texts.of(items)))


def test_expired_events_stay_out_before_during_and_after_their_removal_from_disk(tmp_path):
    returned = [("u", "fad", 9), ("v", "lasting", 2)]
    with StateFolder(tmp_path) as folder:
        folder.stage([batch(("gone-user", "fad", 1), ("v", "lasting", 2))])
        folder.stage([batch(("u", "fad", 3), ("u", "fad", 9), ("w", "next", 4))], expired=[expired("fad", 3)])
        folder.commit()
        assert restored(folder.snapshot().stored()) == (hashes("fad"), [*returned, ("w", "next", 4)])
        for _ in sweep_expired(folder):
            folder.stage([], expired=[expired("next", 4)])
            folder.commit()
            assert restored(folder.snapshot().stored()) == (hashes("fad", "next"), returned)
        assert stored(tmp_path) == [*returned, ("w", "next", 4)]
        list(sweep_expired(folder))
    assert restored(Snapshot(tmp_path).stored()) == (hashes("fad", "next"), returned)
    assert traces(tmp_path, "gone-user") == traces(tmp_path, "next\0") == []
    assert sum(file.stat().st_size for file in (tmp_path / "tombstones").iterdir()) == 16


def test_a_checkpoint_has_what_expired_in_the_tick_that_saved_it(tmp_path):
    with StateFolder(tmp_path) as folder, closing(Checkpoints(folder, 1, None, lambda progress: None)) as checkpoints:
        checkpoints.add(held_in(folder, batch(("u", "fad", 1), ("u", "new", 9))))
        checkpoints.begin(Progress(now_ns=9))
        checkpoints.add_expired(expired("fad", 1))
        checkpoints.finish({})
    assert restored(Snapshot(tmp_path).stored()) == (hashes("fad"), [("u", "new", 9)])


def test_disk_levels_off_and_rewriting_is_amortised(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    retain_ns, sizes, sweeps = 32, {}, 0
    with StateFolder(tmp_path) as folder:
        for now_ns in range(10 * retain_ns + 1):
            gone = [expired(f"item-{now_ns - retain_ns}", now_ns - retain_ns)] * (now_ns >= retain_ns)
            folder.stage([batch(*((f"user-{now_ns}-{n}", f"item-{now_ns}", now_ns) for n in range(40)))], expired=gone)
            folder.commit(Progress(now_ns=now_ns))
            if gone and sweep_is_due(now_ns, folder.manifest.swept_ns, retain_ns):
                sweeps += 1
                list(sweep_expired(folder))
            folder.merge_segments()
            if now_ns % retain_ns == 0:
                sizes[now_ns // retain_ns] = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
    assert sizes[10] <= 1.25 * sizes[3]
    assert sweeps <= 16 * 10


def test_the_operators_journal_keeps_removals_and_drops_what_has_expired():
    journal = Journal(None, retain_ns=160)
    journal.add(batch(("u", "fad", 1), ("u", "next", 2), ("v", "a", 3), removed=[False, False, True]), outcome(3))
    journal.add(None, outcome(161, expired("fad", 1)))
    journal.add(None, outcome(162, expired("next", 2)))
    assert rows_of(Journal(journal.snapshot()).stored().parts) == [("u", "next", 2), ("v", "a", 3)]
    assert restored(Journal(journal.snapshot()).stored()) == (hashes("fad", "next"), [("v", "a", 3)])
    journal.add(None, outcome(171))
    (left,) = Journal(journal.snapshot()).stored().parts
    assert (left.item.to_list(), left.removed.tolist()) == (["a"], [True])


def outcome(now_ns, gone=None):
    return Outcome(1, now_ns, Totals(), [], expired=gone)


def days(first, last):
    """Each day has items and users of its own."""
    return [
        event(f"user-{day}-{n % 20}", f"item-{day}-{n % 3}", T0 + day * DAY_S + n)
        for day in range(first, last)
        for n in range(60)
    ]


def test_a_run_takes_expired_events_off_the_disk(site):
    site.send(days(0, 3))
    with site.running(retain="60h"):
        site.send(days(3, 8))
        until(lambda: {item[:6] for _, item, _ in site.stored()} == {"item-5", "item-6", "item-7"})
    assert traces(site.state, "user-4-") == []
    site.send(days(8, 10))
    site.run(retain="60h")
    assert len(site.stored()) == len(days(7, 10))
    site.run()
    assert site.scores() == replayed(days(7, 10))
    assert len(restored(Snapshot(site.state).stored())[0]) == 7 * 3


def test_a_replay_stores_only_what_it_retains(tmp_path):
    pl.DataFrame(days(0, 10)).write_csv(tmp_path / "log.csv")
    flags = ["--out", tmp_path / "out", "--state", tmp_path / "state", "--retain", "60h"]
    assert firstlight("replay", tmp_path / "log.csv", *flags).exit_code == 0
    assert len(stored(tmp_path / "state")) == len(days(7, 10))
    assert len(restored(Snapshot(tmp_path / "state").stored())[0]) == 7 * 3
