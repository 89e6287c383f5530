"""History is stored once, however it comes again."""

import os
import shutil

import polars as pl
import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.storage.folder import StateFolder
from firstlight.stream.storage.repeats import event_hashes
from tests.live.support import T0, batch, crowd, event, feat, firstlight, replayed


def test_a_backfill_may_overlap_the_topic_and_is_loaded_once(site, tmp_path):
    log, history = crowd() + feat("seer"), tmp_path / "history.csv"
    pl.DataFrame([*log[:3000], event("", "a")]).write_csv(history)
    site.send(log[2000:])
    first = site.run(backfill=[history])
    assert site.scores() == replayed(log)
    assert site.story() == [("seer", "firing")]
    os.utime(history, (1, 1))
    again = site.run(backfill=[history, shutil.copy(history, tmp_path / "copy.csv")])
    assert (again["events"], again["rejected"]) == (first["events"], 1) == (len(log) + 1000, 1)


def test_only_the_new_events_of_a_changed_file_are_stored_and_it_may_then_be_removed(site, tmp_path):
    log, history = [event(f"u{n}", "a", T0 + n) for n in range(5)], tmp_path / "history.csv"
    pl.DataFrame(log[:3]).write_csv(history)
    assert firstlight("replay", history, "--out", site.out, "--state", site.state).exit_code == 0
    pl.DataFrame(log).write_csv(history)
    assert site.run(backfill=[history])["events"] == 5
    history.unlink()
    assert site.run(backfill=[history])["events"] == 5
    assert [user for user, *_ in site.stored()] == [each["user"] for each in log]
    with pytest.raises(FirstlightError, match="no such file"):
        site.run(backfill=[tmp_path / "typo.csv"])


def test_an_event_that_differs_in_any_field_is_no_repeat(tmp_path):
    with StateFolder(tmp_path) as folder:
        folder.stage([batch(("u", "a", 1))])
        folder.commit()
        others = [("u", "a", 1), ("a", "u", 1), ("u", "b", 1), ("u", "a", 2), ("u", "a", 1), ("u", "a", 1)]
        read = batch(*others, rating=pl.Series([None] * 5 + [4], dtype=pl.Float32), removed=[False] * 4 + [True, False])
        assert folder.shares.served.have(event_hashes(read)).tolist() == [True] + [False] * 5
