"""Settings that are valid but do not fit the events."""

import pytest

import firstlight
from firstlight import FirstlightError
from firstlight.config import sections
from firstlight.config.settings import Settings
from firstlight.jobs.settings_fit import SettingsFit
from firstlight.operators.units import duration_ns
from firstlight.state.links.events import DAY_NS
from tests.core.logs import START_S, table_of, tick_of

YEARS = [("ann", "x", START_S), ("Bot", "y", START_S + 60), ("cy", "x", START_S + 3 * 365 * 86_400)]
STEPS = [("ann", "x", 1), ("bob", "x", 20)]


def in_a_replay(rows, **settings):
    return firstlight.replay(table_of(rows), **settings)


def in_a_detector(rows, **settings):
    detector = firstlight.Detector(max_wait=None, **settings)
    for row in rows:
        detector.add(*row)
    detector.flush()


def in_a_live_feed(rows, **settings):
    idle, busy = (SettingsFit(Settings(sections.REPLAY, settings)) for _ in range(2))
    busy.see(tick_of(rows).events)
    idle.include(busy)
    idle.report_unmatched()


everywhere = pytest.mark.parametrize("run", [in_a_replay, in_a_detector, in_a_live_feed])


@everywhere
@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (YEARS, {"since": "365d"}, "--since 365d counts from 1970"),
        (YEARS, {"since": "20y"}, "--since 20y counts from 1970"),
        (YEARS, {"until": "30d"}, "--until 30d counts from 1970"),
        (YEARS, {"rising": True, "horizon": "6m"}, "--horizon 6m could be minutes or months; write 6min or 6mo"),
        (STEPS, {"until": "2024-01-01", "time_unit": "s"}, "--until 2024-01-01 is a date, but the times are plain"),
    ],
)
def test_a_setting_that_would_give_a_wrong_result_is_refused(run, rows, settings, message):
    with pytest.raises(FirstlightError, match=message):
        run(rows, **settings)


def test_minutes_are_refused_only_where_months_make_sense():
    with pytest.raises(FirstlightError, match="--every 1m"):
        in_a_replay(YEARS, every="1m")
    assert in_a_replay(YEARS, every="1min").summary["ticks"] == 3
    assert in_a_replay(YEARS[:2], every="1m").summary["ticks"] == 2


def test_times_that_fit_are_taken():
    assert in_a_replay(STEPS, since="10h", time_unit="h").summary["links"] == 1
    assert in_a_replay(YEARS, since=str(START_S + 1)).summary["links"] == 2
    assert [duration_ns(text, "") / DAY_NS for text in ("6mo", "1y", "1440min", "1mo12h")] == [180, 365, 1, 30.5]


@everywhere
def test_an_ignored_id_that_matches_nobody_is_named_once(run, caplog):
    run(YEARS, ignore_user=["Bot", "nobody"], ignore_item=["x"])
    (warning,) = (message for message in caplog.messages if "--ignore" in message)
    assert "--ignore-user matches no event" in warning
    assert warning.endswith(": 'nobody'")


def test_the_summary_lists_it_too():
    assert in_a_replay(YEARS, ignore_item="z").summary["unmatched"] == {"ignore_item": ["z"]}


@pytest.mark.parametrize(("given", "hint"), [("bot", "'Bot'"), ("ann,cy", "repeat the flag"), ("x", "of an item")])
def test_a_slip_for_an_id_that_is_there_is_refused(given, hint):
    with pytest.raises(FirstlightError, match=f"--ignore-user '{given}' matches no event in the log, but .*{hint}"):
        in_a_replay(YEARS, ignore_user=given)


@pytest.mark.parametrize("run", [in_a_detector, in_a_live_feed])
def test_a_stream_says_when_no_event_is_within_the_window(run, caplog):
    run(YEARS, until="2001-01-01")
    assert "No event so far is within --since and --until" in caplog.messages


@pytest.mark.parametrize("settings", [{"remove_type": "hide"}, {"event_field": "verb"}])
def test_types_that_are_named_need_a_column(settings):
    with pytest.raises(FirstlightError, match="--event-field"):
        in_a_replay(YEARS, **settings)
