"""The event clock follows the feed, and not its strays."""

import time

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from firstlight import Detector
from firstlight.state.links.events import DAY_NS, EARLIEST_NS
from firstlight.state.links.events import SECOND_NS as S
from firstlight.stream.live.watermark import Watermark
from firstlight.stream.storage.folder import StateFolder
from tests.live.support import T0, crowd, event, feat

START, WALL = 1_000_000_000 * S, 1_700_000_000 * S
CROWD_DAY = "2020-09-13"


def seconds(count, start_ns=START, step_ns=S):
    return start_ns + step_ns * np.arange(count)


def followed(times, batch, clock=None):
    clock = clock or Watermark(wall_ns=lambda: WALL)
    for start in range(0, len(times), batch):
        clock.observe(times[start : start + batch])
        clock.advance()
    return clock


@pytest.mark.parametrize("batch", [1, 7, 500, 5000])
@pytest.mark.parametrize("places", [[0], [1], [1000], [2000], [2000] * 19, range(10, 2000, 20)])
@pytest.mark.parametrize("stray_ns", [WALL, START + DAY_NS // 4])
def test_strays_do_not_move_it_wherever_they_fall(batch, places, stray_ns):
    times = seconds(2000)
    assert followed(np.insert(times, list(places), stray_ns), batch).now_ns == times[-1]


@pytest.mark.parametrize("batch", [1, 5000])
@pytest.mark.parametrize(("before", "after"), [(2000, 20), (5, 3)])
def test_a_feed_that_really_jumps_takes_it_along(batch, before, after):
    times = np.append(seconds(before), seconds(after, WALL - DAY_NS))
    assert followed(times, batch).now_ns == times[-1]


@pytest.mark.parametrize("batch", [1, 30])
def test_a_sparse_feed_is_followed_to_its_last_event(batch):
    times = seconds(30, step_ns=30 * DAY_NS)
    assert followed(times, batch).now_ns == times[-1]


def test_a_log_in_no_order_with_quiet_nights_is_followed_to_its_end():
    times = np.concatenate([seconds(500, START + day * DAY_NS) for day in range(100)])
    shuffled = np.random.default_rng(0).permutation(np.append(times, [WALL] * 50))
    assert followed(shuffled, len(shuffled)).now_ns == times[-1]


def test_one_event_after_a_real_silence_moves_it_for_good():
    wall = [START + 300 * S]
    clock = followed(seconds(300), 10, Watermark(wall_ns=lambda: wall[0]))
    wall[0] += 3 * DAY_NS
    assert followed(np.array(wall), 1, clock).now_ns == wall[0]
    assert Watermark.restored(clock.now_ns, clock.recent_ns, lambda: [seconds(300), np.array(wall)]).now_ns == wall[0]


def test_it_waits_for_the_slowest_busy_partition_even_if_that_has_a_stray():
    clock, slow, fast = Watermark(wall_ns=lambda: WALL), seconds(300), seconds(300, START + DAY_NS)
    clock.observe(fast, ["fast"], np.zeros(300, int))
    clock.advance(["fast", "slow"])
    assert clock.now_ns == EARLIEST_NS  # nothing is known of the slow one
    clock.observe(np.append(slow, fast[-1]), ["slow"], np.zeros(301, int))
    clock.advance(["fast", "slow"])
    assert clock.now_ns == slow[-1]
    clock.advance()
    clock.advance(["slow"])
    assert clock.now_ns == fast[-1]


def test_strays_that_have_a_partition_to_themselves_do_not_move_it():
    clock = Watermark(wall_ns=lambda: WALL)
    clock.observe(seconds(5, WALL - DAY_NS), ["odd"], np.zeros(5, int))
    clock.advance(["odd", "usual"])
    clock.observe(seconds(300), ["usual"], np.zeros(300, int))
    clock.advance()
    assert clock.now_ns == seconds(300)[-1]


def test_a_fast_sender_cannot_push_it_past_the_wall_clock_which_may_step_back():
    wall = [WALL]
    clock = followed(seconds(50, WALL), 50, Watermark(wall_ns=lambda: wall[0]))
    wall[0] -= S
    clock.advance()
    assert clock.now_ns == WALL


def stray():
    return event("stray", "dud-0", int(time.time()))


@pytest.mark.parametrize("source", ["topic", "backfill"])
def test_a_stray_does_not_date_a_runs_alerts_even_after_a_restart(site, tmp_path, source):
    history = tmp_path / "history.csv"
    if source == "topic":
        site.send([*crowd(), stray()])
    else:
        pl.DataFrame([*crowd(), stray()]).write_csv(history)
    assert site.run(backfill=[history] if source == "backfill" else [])["as_of"].startswith(CROWD_DAY)
    site.send([stray(), *feat("seer")])
    site.run()
    assert [alert["timestamp"][:10] for alert in site.alerts()] == [CROWD_DAY]


def test_a_stored_clock_that_a_stray_threw_is_set_back(site, caplog):
    site.send([*crowd(), stray()])
    site.run()
    with StateFolder(site.state) as folder:  # as an earlier release left it
        folder.commit(replace(folder.manifest.progress, now_ns=time.time_ns(), recent_ns=[]))
    site.send(feat("seer"))
    site.run()
    assert [alert["timestamp"][:10] for alert in site.alerts()] == [CROWD_DAY]
    assert "is set back to 2020-09-13" in caplog.text


def test_a_stray_does_not_date_a_detectors_alerts_even_as_its_first_event():
    detector = Detector()
    alerts = detector.add_record(stray()) + detector.flush()
    alerts += detector.add_table(pl.DataFrame([*crowd(), stray(), *feat("seer", T0 + 99)]))
    assert [alert["timestamp"][:10] for alert in alerts] == [CROWD_DAY]
