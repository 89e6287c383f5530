"""Records as they really come on a topic."""

import time
from unittest import mock

import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats.records import RecordDecoder, RegistryUnavailableError
from tests.live.support import T0, event, rows, until

S = 10**9


def test_unreadable_times_are_rejected_with_the_forms_that_work(site):
    site.send([event(f"u{n}", "a") for n in range(30)] + [event("x", "a", bad) for bad in ("teatime", "81", "")])
    assert site.run()["events"] == 30
    wording, small, empty = (reject["reason"] for reject in site.rejects())
    assert "ISO 8601" in wording
    assert "unit" in small
    assert empty == "no time"


def test_a_day_first_date_is_read(site):
    site.send([event("u", "a", "29-01-2021 07:01")])
    site.run()
    assert site.stored() == [("u", "a", 1_611_903_660 * S)]


def test_times_a_second_apart_keep_their_order_whatever_order_they_come_in(site):
    fans = [event(f"fan{n}", "hit", 978_300_800) for n in range(3)] + [event("x", f"dud{n}") for n in range(200)]
    site.send([event("second", "hit", 978_300_761), event("first", "hit", 978_300_760), *fans])
    site.run(early_count=1)
    assert [user for user, _, discoveries, *_ in site.scores() if discoveries] == ["first"]


@pytest.mark.parametrize("settings", [{"time": "@record"}, {}])
def test_the_records_own_time_keeps_its_milliseconds(site, settings):
    site.send([event("u", "a") if settings else {"user": "u", "item": "a"}], timestamp=1_716_174_862_847)
    site.run(**settings)
    assert site.stored() == [("u", "a", 1_716_174_862_847_000_000)]


def test_the_unit_is_kept_across_a_restart_and_seconds_among_milliseconds_are_rejected(site):
    site.send([event("u", "a", 1_716_200_000_000)])
    site.run()
    site.send([event("v", "a", 1_716_200_000)])
    assert site.run()["rejected"] == 1
    assert site.stored() == [("u", "a", 1_716_200_000 * S)]
    assert "wrong unit" in site.rejects()[0]["reason"]


def test_a_row_from_the_future_makes_nothing_late_and_does_not_move_the_clock(site):
    now = int(time.time())
    site.send([event("far", "a", now + 90_000), event("near", "a", now + 80_000)])
    site.send([event(f"u{n}", "a", now - n) for n in range(10)])
    with site.running() as status:
        assert status.intake.watermark.now_ns <= time.time_ns()
    assert len(site.stored()) == 11
    assert [reject["offset"] for reject in site.rejects()] == [0]
    assert site.run()["rejected"] == 1


def test_ids_are_exact_text(site):
    users = [228930314431312345, "228930314431312345", 228930314431312346, "001", "1", 42, "42", 42.0]
    site.send([event(user, "a") for user in users])
    site.run()
    assert [user for user, *_ in site.scores()] == ["001", "1", "228930314431312345", "228930314431312346", "42"]


def test_nested_fields_on_several_topics(site):
    other = site.kafka.topic(2)
    for topic, user in ((site.topic, "u"), (other, "v")):
        site.kafka.send(topic, [{"who": {"id": user}, "what": {"sku": n}, "at": T0} for n in range(3)], partition=1)
    settings = {"topic": [site.topic, other], "user": "who.id", "item": "what.sku", "time": "at"}
    assert site.run(**settings)["events"] == 6
    site.kafka.send(other, [{"who": {"id": "w"}, "what": {"sku": 1}, "at": T0}])
    assert site.run(**settings)["events"] == 7


def test_tombstones_are_counted_and_skipped(site):
    site.send([None, event("u", "a"), None], key=b"u")
    summary = site.run()
    assert (summary["events"], summary["tombstones"], summary["rejected"]) == (1, 2, 0)


def test_rejects_go_to_the_file_and_the_dead_letter_topic_with_their_place(site):
    dead = site.kafka.topic()
    site.send([event("u", "a"), b"\xff{nonsense", b"", event("v", "a"), {"item": "a", "timestamp": T0}], partition=1)
    site.run(rejects_topic=dead)
    assert site.run(rejects_topic=dead)["events"] == 2
    assert [(each["source"], each["offset"]) for each in site.rejects()] == [(f"{site.topic}[1]", n) for n in (1, 2, 4)]
    assert [each["reason"] for each in rows(site.out / "rejected.jsonl")] == [each["reason"] for each in site.rejects()]
    letters = {dict(each.headers())["firstlight.offset"]: each for each in site.kafka.read(dead)}
    assert letters.keys() == {b"1", b"2", b"4"}
    assert letters[b"1"].value() == b"\xff{nonsense"
    assert dict(letters[b"4"].headers())["firstlight.reason"] == b"no user"


def test_records_wait_for_a_schema_registry_that_is_down_even_across_a_restart(site):
    site.send([event("u", "a")])
    down = mock.patch.object(RecordDecoder, "decode", side_effect=RegistryUnavailableError("the registry is down"))
    with down, site.running(live=False) as status:
        until(lambda: "the registry is down" in status.readiness())
    with site.running(lambda _: down.start(), live=False) as status:
        until(lambda: "the registry is down" in status.readiness())
        down.stop()
        until(lambda: status.accepted == 1 and not status.readiness())


def test_scattered_bad_records_never_stop_a_run(site):
    site.send([b"junk" if n % 2 else event(f"u{n}", "a") for n in range(4000)])
    assert site.run()["rejected"] == 2000


@pytest.mark.parametrize("count", [3, 1500])
def test_a_wrong_setting_stops_the_run_and_loses_nothing(site, count):
    site.send([event(f"u{n}", "a", "2024-03-01") for n in range(count)])
    with pytest.raises(FirstlightError, match=r"rejected, so a setting is probably wrong.*offset 0"):
        site.run(time_format="%d/%m/%Y")
    summary = site.run()
    assert (summary["events"], summary["rejected"]) == (count, 0)


def test_a_few_rejects_under_untried_settings_are_read_again(site):
    site.send([event("u", "a", "2024-03-01")])
    with site.running(time_format="%d/%m/%Y") as status:
        until(lambda: status.summary()["rejected"])
        time.sleep(0.3)  # past the time for a checkpoint
    assert site.run()["events"] == 1


def test_a_long_run_of_junk_stops_a_working_run_until_it_is_allowed(site):
    site.send([event("u", "a")])
    site.run()
    site.send([b"junk"] * 10_000 + [event("v", "a")])
    with pytest.raises(FirstlightError, match="--max-reject-share 1"):
        site.run(checkpoint_every="1h")
    summary = site.run(max_reject_share=1)
    assert (summary["events"], summary["rejected"]) == (2, 10_000)
