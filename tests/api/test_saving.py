import polars as pl
import pytest
from polars.testing import assert_frame_equal

import firstlight
from firstlight import Detector, FirstlightError
from firstlight.jobs.explain import view_of
from firstlight.state.links.events import Subjects
from firstlight.stream.storage.erasure import forget
from tests.api.rig import AWKWARD, MARKUP
from tests.core.logs import START_S

HOUR_S = 3600


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_a_loaded_detector_goes_on_as_the_saved_one_does(log, features, tmp_path):
    (tmp_path / "first.csv").write_text("item\nunrated\n")
    saved = Detector(**features | {"awards": tmp_path / "first.csv"}, early_count=4)
    sent = saved.add_table(log.head(25_000)) + saved.add_awards(features["awards"]) + saved.save(tmp_path / "state")
    loaded = Detector.load(tmp_path / "state")
    assert {alert["user"] for alert in sent if alert["kind"] == "discoverer"} and loaded.flush() == []
    assert loaded.status() == saved.status()
    assert loaded.user(MARKUP) == saved.user(MARKUP)
    assert loaded.rising() == saved.rising() != []
    one, other = (
        [alert["id"] for alert in each.add_table(log.tail(-25_000)) if alert["kind"] != "perceptive"]
        for each in (saved, loaded)
    )
    assert one == other
    assert_frame_equal(*(each.users().drop("perceptive_probability") for each in (saved, loaded)))
    assert view_of(MARKUP, tmp_path / "state", None, None, 0)["alerting"]


def test_a_replays_folder_loads_and_settings_may_change(log, replayed, tmp_path):
    firstlight.replay(log, state=tmp_path)
    assert_frame_equal(Detector.load(tmp_path).users(), replayed.users)
    stricter = Detector.load(tmp_path, ignore_user={MARKUP})
    assert [(alert["user"], alert["status"]) for alert in stricter.flush()] == [(MARKUP, "resolved")]
    stricter.save(tmp_path)
    assert {row["user"] for row in Detector.load(tmp_path).top_users(9) if row["alerting"]} == set(AWKWARD) - {MARKUP}


def test_the_forgotten_leave_the_folder_and_stay_out(log, tmp_path):
    log, detector = log.with_columns(pl.col("user").replace(MARKUP, "to-be-erased")), Detector()
    detector.add_table(log)
    detector.save(tmp_path)
    assert b"to-be-erased" in stored_bytes(tmp_path)
    detector.forget(users="to-be-erased")
    detector.save(tmp_path)
    assert b"to-be-erased" not in stored_bytes(tmp_path)
    loaded = Detector.load(tmp_path)
    loaded.add_table(log)
    assert loaded.user("to-be-erased") is None and loaded.status()["links"] == detector.status()["links"]


def test_expired_items_leave_the_folder_and_times_keep_their_unit(tmp_path):
    catalog = pl.DataFrame({"item": ["stale-item", "50"], "name": ["Stale", "Fifty"]})
    detector = Detector(retain="100h", max_wait=None, catalog=catalog)
    for hour in range(102):
        detector.add("ann", "stale-item" if hour == 0 else hour, (START_S + hour * HOUR_S) * 1000)
    detector.save(tmp_path)
    assert b"stale-item" not in stored_bytes(tmp_path)
    loaded = Detector.load(tmp_path)
    loaded.add("ann", "in seconds", START_S + 102 * HOUR_S)
    assert loaded.status()["links"] == 100 and len(loaded.rejected) == 1
    assert loaded.item(50)["name"] == "Fifty"


def test_another_state_is_not_written_over_unasked(tmp_path):
    first, second = Detector(), Detector()
    first.save(tmp_path)
    assert Detector.load(tmp_path).status()["events"] == 0
    first.add("ann", "x", START_S)
    first.save(tmp_path)
    with pytest.raises(FirstlightError, match="already holds a state"):
        second.save(tmp_path)
    forget(tmp_path, Subjects(frozenset(["ann"])))
    with pytest.raises(FirstlightError, match="has changed since"):
        first.save(tmp_path)
    second.add("bob", "x", START_S)
    second.save(tmp_path, overwrite=True)
    assert list(Detector.load(tmp_path).scores(["ann", "bob"])) == ["bob"]
    with pytest.raises(FirstlightError, match="not a state folder"):
        Detector.load(tmp_path / "segments")


def test_the_list_of_picks_and_its_names_are_kept(log, tmp_path):
    last_s = log["timestamp"].max()
    log = pl.concat([log, pl.DataFrame([(MARKUP, "new", last_s, 5)], log.schema, orient="row")])
    (tmp_path / "items.csv").write_text("item,name,category\nnew,A new thing,things\n")
    detector = Detector(catalog=tmp_path / "items.csv")
    detector.add_table(log)
    listed = detector.picking_now()
    assert_frame_equal(listed, firstlight.replay(log, catalog=tmp_path / "items.csv").picking_now)
    (row,) = detector.picking_now(category="things").to_dicts()
    assert row["name"] == "A new thing" and row["first_link"] == row["pickers"][0]["timestamp"]
    assert row["first_link"].timestamp() == last_s
    detector.save(tmp_path / "state")
    (tmp_path / "items.csv").unlink()
    loaded = Detector.load(tmp_path / "state")
    assert_frame_equal(loaded.picking_now(), listed)
    loaded.add_catalog(pl.DataFrame({"item": ["new"], "name": ["Renamed"]}).to_pandas())
    loaded.save(tmp_path / "state")
    assert Detector.load(tmp_path / "state").item("new")["name"] == "Renamed"
    loaded.forget(items="new")
    loaded.save(tmp_path / "state")
    assert b"Renamed" not in stored_bytes(tmp_path / "state")
