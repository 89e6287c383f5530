import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import orjson
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import firstlight
from firstlight import Detector, FirstlightError
from tests.api.rig import AWKWARD, MARKUP

NOON = 1_700_049_600


def same_users(detector, replayed):
    assert_frame_equal(detector.users().drop("alerting", "basis"), replayed.users.drop("alerting", "basis"))


def test_every_way_in_gives_the_users_of_a_replay(log, replayed, tmp_path):
    detector, parts = Detector(), list(log.sample(fraction=1, shuffle=True, seed=0).iter_slices(5000))
    for row in parts[0].iter_rows():
        detector.add(*row)
    reused = {}
    for record in parts[1].iter_rows(named=True):
        reused.update(record)
        detector.add_record(reused)
    for record in parts[2].iter_rows(named=True):
        detector.add_record(orjson.dumps(record).decode())
    parts[3].write_csv(tmp_path / "part.csv")
    for table in (tmp_path / "part.csv", parts[4].to_pandas(), parts[5].to_arrow(), parts[0], log.clear()):
        detector.add_table(table)
    assert not detector.rejected
    same_users(detector, replayed)
    rows = [{name: row[name] for name in replayed.users.columns} for row in detector.top_users(7)]
    assert rows == [pytest.approx(row) for row in replayed.users.head(7).to_dicts()]
    assert list(detector.scores(["nobody", *AWKWARD])) == AWKWARD


def test_a_table_of_several_chunks_is_scored_as_one(log):
    many = pl.concat([log] * 10).sort("user")
    assert [(alert["tick"], alert["user"]) for alert in Detector().add_table(many)] == [
        (1, user) for user in sorted(AWKWARD)
    ]


def test_with_the_same_ticks_the_alerts_are_the_commands(log, features):
    replayed, detector = firstlight.replay(log, every="50d", **features), Detector(**features)
    ticks = log.with_columns(tick=-(-pl.col("timestamp") // (50 * 86_400))).partition_by("tick", include_key=False)
    alerts = [alert for part in ticks for alert in detector.add_table(part)]

    def plain(alerts):
        return [alert["id"] for alert in alerts if alert["kind"] in ("discoverer", "rising_item")]

    assert set(plain(alerts)) == set(plain(replayed.alert_records)) != set()
    assert detector.users()["perceptibility"].equals(replayed.users["perceptibility"])
    assert detector.item(detector.rising(1)[0]["item"])["forecast"]["open"]


def test_a_question_sees_every_event_and_loses_no_alert(log):
    detector = Detector(batch_size=10**6, max_wait=None)
    assert not [alert for row in log.iter_rows() for alert in detector.add(*row)]
    assert detector.status()["events"] == len(log)
    assert detector.user(MARKUP)["alerting"]
    assert {alert["user"] for alert in detector.add(MARKUP, "new", NOON)} == set(AWKWARD)
    assert detector.item("new")["degree"] == 1
    assert [(alert["kind"], alert["item"]) for alert in detector.flush()] == [("pick", "new")]
    assert detector.flush() == []


def test_on_a_slow_stream_an_alert_comes_back_with_its_event(log):
    detector = Detector(max_wait=0.01)
    detector.add_table(log)
    time.sleep(0.02)
    assert [alert["item"] for alert in detector.add(MARKUP, "new", NOON)] == ["new"]


def test_ids_and_times_may_be_of_any_usual_type():
    detector, noon = Detector(max_wait=None), datetime.fromtimestamp(NOON, UTC)
    zoned = noon.astimezone(timezone(timedelta(hours=9)))
    times = [NOON, float(NOON), np.int64(NOON), noon, noon.replace(tzinfo=None), zoned, "2023-11-15T12:00:00Z"]
    for number, (user, when) in enumerate(zip([42, "42", 42.0, np.int32(42)] * 2, times, strict=False)):
        detector.add(user, number, when)
        detector.add_record({"user": user, "item": 10**25 + number, "timestamp": when, "other": object()})
    assert {link["timestamp"] for link in detector.user(42, links=20)["latest_links"]} == {"2023-11-15T12:00:00Z"}
    assert detector.scores(np.array([42]))["42"]["links"] == 2 * len(times)
    assert detector.user("042") is detector.user(None) is detector.item("\ud800") is None


def test_what_is_not_an_event_is_kept_with_its_reason_and_spoils_nothing(caplog):
    detector = Detector(max_wait=None, min_rating=1)
    rows = [
        (None, "x", NOON, 5),
        ("a", [], NOON, 5),
        ("a", "x", "soon", 5),
        ("a", "x", NOON, "good"),
        ("\ud800", "x", NOON, 5),
    ]
    records = [None, 7, b"{", {"user": "a"}, {"user": "\ud800", "item": "x", "timestamp": NOON, "rating": 5}]
    for number in range(10):
        detector.add("good", number, NOON, 5)
        detector.add_record({"user": "fine", "item": number, "timestamp": NOON, "rating": 5})
    for row, record in zip(rows, records, strict=True):
        detector.add(*row)
        detector.add_record(record)
    detector.add_table(pl.DataFrame({"user": ["ok", None], "item": "x", "timestamp": NOON, "rating": 5}))
    assert detector.status()["links"] == 21
    assert [reject.record for reject in detector.rejected[:9]] == [*rows, b"null", b"7", b"{", b'{"user":"a"}']
    assert len(detector.rejected) == 11
    assert (detector.rejected[0].reason, detector.rejected[-1].reason) == ("no user", "no user")
    assert caplog.text.count(": no user") == 1


def test_a_wrong_setting_is_named():
    with pytest.raises(FirstlightError, match="did you mean min_rating"):
        Detector(minrating=4)
    with pytest.raises(FirstlightError, match="awards="):
        Detector().add_awards("awards.csv")
    detector = Detector()
    with pytest.raises(FirstlightError, match="time-unit"):
        detector.add("ann", "x", 12)
    assert detector.rejected[0].record == ("ann", "x", 12, None)


def test_awards_may_come_later(log, features, tmp_path):
    (tmp_path / "first.csv").write_text("item\nunrated\n")
    late, prompt = Detector(awards=tmp_path / "first.csv"), Detector(awards=features["awards"])
    for detector in (late, prompt):
        detector.add_table(log)
    assert late.status()["perceptive"]["rewarded_items"] == 0
    late.add_awards(features["awards"])
    assert late.users()["perceptibility"].equals(prompt.users()["perceptibility"])


def test_threads_may_share_one(log, replayed):
    detector = Detector(batch_size=500)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda part: [detector.add(*row) for row in part.iter_rows()], log.iter_slices(7500)))
    same_users(detector, replayed)
