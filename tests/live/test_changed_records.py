"""Producers change what they send. The run stops, and once its setting is mended nothing is missing."""

import numpy as np
import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.storage.snapshot import Snapshot
from tests.live.support import T0, event, until

JANUARY_MS, DAY_MS = 1_704_067_200_000, 86_400_000


def liked(prefix, count, timestamp=T0, **fields):
    return [event(f"{prefix}{n}", "a", timestamp, **fields) for n in range(count)]


def checkpointed(site):
    return sum(Snapshot(site.state).manifest.progress.topics[site.topic].offsets.values())


def test_a_renamed_rating_stops_the_run_short_of_its_records(site):
    site.send(liked("old", 300, rating=5))
    site.run(min_rating=4)
    site.send(liked("late", 50, rating=5), partition=1)
    site.send(liked("new", 500, stars=5))
    for _ in range(2):
        with pytest.raises(FirstlightError, match=r"have no rating.*stars.*with --rating"):
            site.run(min_rating=4)
    assert Snapshot(site.state).manifest.progress.topics[site.topic].offsets[0] < 400
    assert site.run(min_rating=4, rating="stars")["links"] == 850


def test_a_rating_that_was_renamed_before_the_first_run(site):
    site.send(liked("old", 200, rating=5) + liked("new", 400, stars=5))
    with pytest.raises(FirstlightError, match="have no rating.*with --rating"):
        site.run(min_rating=4)
    assert site.run(min_rating=4, rating="stars")["links"] == 600


@pytest.mark.parametrize(("old", "new"), [(900, 300), (300, 900)])
def test_a_change_of_unit_in_a_topic_that_was_never_read(site, old, new):
    site.send(liked("old", old) + liked("new", new, T0 * 1000))
    with pytest.raises(FirstlightError, match="--time-unit") as stop:
        site.run()
    summary = site.run(time_unit="s" if "read as Unix time in ms" in str(stop.value) else "ms")
    assert (summary["events"], summary["rejected"]) == (old + new, 0)
    site.send(liked("laggard", 200) + liked("newer", 200, T0 * 1000))
    site.run()
    assert [time_ns for *_, time_ns in site.stored()] == [T0 * 10**9] * (old + new + 400)


def test_a_trickle_of_changed_records_is_counted_across_restarts_and_read_again(site):
    site.send(liked("old", 300))
    site.run()
    site.send(liked("first", 50, T0 * 1000))
    site.run()
    site.send(liked("second", 50, T0 * 1000))
    with pytest.raises(FirstlightError, match=r"100 of the last 100 records.*--time-unit"):
        site.run()
    with pytest.raises(FirstlightError, match="--time-unit"):
        site.run(time_unit="us")
    assert site.run(time_unit="ms")["links"] == len(site.stored()) == 400


def test_one_producer_of_three_that_changes_stops_a_live_run(site):
    site.send(liked("old", 600))
    changed = [
        {"who": f"w{n}", "item": "a", "timestamp": T0} if n % 3 == 0 else event(f"u{n}", "a") for n in range(900)
    ]
    with pytest.raises(FirstlightError, match="with --user"), site.running(checkpoint_every="1h") as status:
        site.send(changed)
        until(status.ended.done)
    assert checkpointed(site) >= 600
    assert site.run(user="who")["links"] == len(site.stored()) == 1500


def test_ratings_that_were_always_sparse_and_removals_do_not_stop_a_run(site):
    rated = np.random.default_rng(0).random(6000) < np.repeat([0.3, 0.1], 3000)
    site.send([event(f"u{n}", "a", rating=5 if rated[n] else None) for n in range(6000)])
    site.send(liked("v", 300, rating=5) + liked("v", 300, T0 + 1, type="unlike"), partition=1)
    assert site.run(min_rating=4, rating="rating")["links"] == rated.sum()


def test_rereading_brings_back_what_was_passed_over_once_and_records_nothing_twice(real_site, caplog):
    site, settings = real_site, {"min_rating": 4, "max_reject_share": 1}
    site.send(liked("early", 30, rating=5), timestamp=JANUARY_MS)
    site.send([*liked("old", 30, rating=5, stars=5), b"junk", None], timestamp=JANUARY_MS + DAY_MS, key=b"k")
    site.send(liked("new", 200, stars=5), timestamp=JANUARY_MS + 2 * DAY_MS)
    assert site.run(**settings)["links"] == 60
    for _ in range(2):
        summary = site.run(**settings, rating="stars", reread_from="2024-01-02")
        assert [summary[name] for name in ("links", "rejected", "tombstones")] == [260, 1, 1]
    assert len(site.rejects()) == 1
    assert sum(user.startswith("old") for user, *_ in site.stored()) == 30
    assert caplog.text.count("Reading the records from 2024-01-02 again") == 1
