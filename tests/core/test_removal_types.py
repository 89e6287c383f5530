"""Event types that withdraw links, from a log or from Python through to the scores."""

import json
import pickle

import polars as pl
import pytest
from click.testing import CliRunner

import firstlight
from firstlight import Detector, FirstlightError
from firstlight.cli.main import cli
from firstlight.stream.formats import limits
from tests.core.logs import START_S, table_of, town

LATER_S = START_S + 10**7
LIKES = table_of(town()).with_columns(action=pl.lit("like"), rating=5)
UNLIKES = LIKES.filter(user="scout").with_columns(action=pl.lit("unlike"), timestamp=pl.lit(LATER_S, pl.Int64))
UNLIKES = UNLIKES.with_columns(rating=pl.lit(None, pl.Int32))


def command(*words):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def assert_as_if_scout_had_never_come(users):
    expected = firstlight.replay(LIKES.filter(pl.col("user") != "scout")).users
    found, expected = (sorted(each.select("user", "links", "discoveries").rows()) for each in (users, expected))
    assert found == expected


@pytest.mark.parametrize("flags", [[], ["--event-type", "like", "--min-rating", "4"]])
def test_a_replay_withdraws_unliked_links_and_says_how_it_took_each_type(tmp_path, flags):
    carts = LIKES.head(3).with_columns(action=pl.lit("remove_from_cart"), user=pl.lit("shopper"))
    pl.concat([UNLIKES, carts, LIKES]).write_ndjson(log := tmp_path / "log.jsonl")
    said = (
        f"Event types that make links: like ({len(LIKES):,}).\n"
        "Event types that withdraw links: unlike (16).\n"
        "Event types that are left out: remove_from_cart (3).\n"
    )
    assert said in command("replay", log, "--out", tmp_path / "out", *flags)
    assert said in command("check", log, *flags)
    assert_as_if_scout_had_never_come(pl.read_ndjson(tmp_path / "out/users.jsonl"))
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["event_types"]["unlike"] == {"records": 16, "taken_as": "removal"}


@pytest.mark.parametrize("way", ["remove", "add_record", "add_table"])
def test_a_detector_takes_removals_before_the_likes_and_without_ratings(way):
    detector = Detector(min_rating=4, remove_type="hide")
    removals = UNLIKES.drop("rating").with_columns(action=pl.lit("hide"))
    if way == "add_table":
        detector.add_table(removals)
    for row in removals.iter_rows(named=True) if way != "add_table" else ():
        detector.remove(row["user"], row["item"], row["timestamp"]) if way == "remove" else detector.add_record(row)
    detector.add_table(LIKES)
    assert not detector.rejected
    assert_as_if_scout_had_never_come(detector.users())
    assert ("hide" in detector.event_types()) == (way != "remove")


def test_a_removal_keeps_its_place_among_events_that_are_rejected():
    detector = Detector(max_wait=None)
    detector.add(None, "x", START_S)
    detector.add("ann", "x", START_S)
    detector.remove("ann", "x", START_S + 1)
    detector.add("bob", "x", START_S + 2)
    assert [each["user"] for each in detector.item("x")["early_adopters"]] == ["bob"]


def test_a_detector_forgets_users_with_their_alerts_and_keeps_their_past_out():
    detector = Detector(max_wait=None)
    assert "scout" in {alert["user"] for alert in detector.add_table(LIKES)}
    detector.add("scout", "brand-new", LATER_S)  # its pick is not handed over yet
    detector.add("scout", None, LATER_S)
    detector.add("ann", None, LATER_S)
    alerts = detector.forget(users="scout", items=["brand-new"])
    assert [(alert["user"], alert["status"], alert["reason"]) for alert in alerts] == [
        ("scout", "resolved", "forgotten")
    ]
    assert [reject.record[0] for reject in detector.rejected] == ["ann"]
    assert b"scout" not in pickle.dumps(detector._views.history.latest(1000))

    detector.add_table(LIKES)
    detector.add("scout", "i1", START_S)
    assert_as_if_scout_had_never_come(detector.users())
    detector.add("scout", "i1", LATER_S + 1)
    assert (detector.user("scout")["links"], detector.user("scout")["alerts"]) == (1, [])
    with pytest.raises(FirstlightError, match="empty"):
        detector.forget(users=[None])


def test_a_replay_says_how_many_rejects_it_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_OF_A_REASON", 5)
    (log := tmp_path / "log.csv").write_text(f"user,item,ts\nann,x,{START_S}\n" + "bad\n" * 100)
    assert "leaves out 95" in command("replay", log, "--out", tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert [summary[f"rejected{end}"] for end in ("", "_by_reason", "_left_out")] == [100, {"no item": 100}, 95]
    assert len(pl.read_ndjson(tmp_path / "out/rejected.jsonl")) == 5
