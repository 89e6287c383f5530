from datetime import UTC, date, datetime, timedelta, timezone

import polars as pl
import pyarrow as pa
import pytest

from firstlight.state.errors import FirstlightError
from tests.formats.support import NOW_NS, SECOND, T, read, utc

MOMENT = utc(2024, 3, 15, 14, 5, 9)
MINUTE = utc(2024, 3, 15, 14, 5)
DAY = utc(2024, 3, 15)


def read_times(times, **settings):
    return read(pl.DataFrame({"user": "u", "item": "i", "time": times}), **settings)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (T, T * SECOND),
        (T * 10**3 + 847, T * SECOND + 847_000_000),
        (T * 10**6 + 1, T * SECOND + 1000),
        (T * 10**9 + 1, T * SECOND + 1),
        (T + 0.123456, T * SECOND + 123_456_000),
        (T * 1000 + 0.5, T * SECOND + 500_000),
        (f"{T}.123456789", T * SECOND + 123_456_789),
        (f"{T},5", T * SECOND + 500_000_000),
        (f" {T} ", T * SECOND),
        (20240315, DAY),
        ("20240315140509", MOMENT),
        ("2024-03-15T14:05:09", MOMENT),
        ("2024-03-15T14:05:09.847Z", MOMENT + 847_000_000),
        ("2024-03-15T14:05:09.123456789Z", MOMENT + 123_456_789),
        ("2024-03-15T16:05:09+02:00", MOMENT),
        ("2024-03-15 09:05:09-0500", MOMENT),
        ("2024-03-15 15:05:09+01", MOMENT),
        ("2024-03-15T09:05-05:00", MINUTE),
        ("2024-03-15 15:05:09 +0100", MOMENT),
        ("2024-03-15 14:05:09 UTC", MOMENT),
        ("2024-03-15 14:05:09,847", MOMENT + 847_000_000),
        ("20240315T140509Z", MOMENT),
        ("2024-03-15", DAY),
        ("2024/3/15 14:05", MINUTE),
        ("2024年3月15日", DAY),
        ("15/03/2024 14:05", MINUTE),
        ("15-03-2024 14:05", MINUTE),
        ("15.03.2024 14:05:09", MOMENT),
        ("01.02.24", utc(2024, 2, 1)),
        ("3/15/2024 2:05:09 PM", MOMENT),
        ("3/15/24 2:05 pm", MINUTE),
        ("15-Mar-24", DAY),
        ("15 March 2024", DAY),
        ("March 15, 2024", DAY),
        ("Mar 15, 2024 2:05:09 PM", MOMENT),
        ("Fri, 15 Mar 2024 14:05:09 GMT", MOMENT),
        ("Fri Mar 15 14:05:09 +0000 2024", MOMENT),
        ("15/Mar/2024:15:05:09 +0100", MOMENT),
        (date(2024, 3, 15), DAY),
        (datetime(2024, 3, 15, 14, 5, 9), MOMENT),
        (datetime(2024, 3, 15, 16, 5, 9, tzinfo=timezone(timedelta(hours=2))), MOMENT),
    ],
)
def test_spellings(written, expected):
    assert read_times([written]).times == [expected]


def test_spellings_may_be_mixed():
    times = ["2024-03-15T14:05:09Z", "2024-03-15", "2024-03-15 14:05:09.000", str(MOMENT // SECOND)]
    assert read_times(times).times == [MOMENT, DAY, MOMENT, MOMENT]


def test_a_column_may_have_any_fixed_zone():
    times = pa.array([MOMENT], pa.timestamp("ns", "+05:30"))
    assert read(pa.table({"user": ["u"], "item": ["i"], "time": times})).times == [MOMENT]


def test_a_pattern_may_end_at_the_hour():
    assert read_times(["2024-03-15 14"], time_format="%Y-%m-%d %H").times == [utc(2024, 3, 15, 14)]


def test_close_times_stay_apart():
    assert read_times([978300761, 978300760]).times == [978300761 * SECOND, 978300760 * SECOND]


def test_times_that_have_lost_digits_are_refused():
    with pytest.raises(FirstlightError, match="32-bit floats"):
        read_times(pl.Series([978300761, 978300760], dtype=pl.Float32))
    with pytest.raises(FirstlightError, match="lost digits"):
        read_times(["1.7E+12", "1.71234E+12", "1.71235E+12", "1.71236E+12", "1.71236E+12", "1.71236E+12"])


@pytest.mark.parametrize("times", [["01/02/2024", "03/02/2024"], ["13/01/2024", "01/13/2024"], ["24-03-15"]])
def test_an_unclear_order_is_asked_for(times):
    with pytest.raises(FirstlightError, match="--time-format day-first"):
        read_times(times)


def test_the_order_is_shown_by_other_dates_or_given():
    assert read_times(["01/02/2024", "29/01/2024"]).times[0] == utc(2024, 2, 1)
    assert read_times(["01/02/2024", "01/29/2024"]).times[0] == utc(2024, 1, 2)
    assert read_times(["01/02/2024"], time_format="day-first").times == [utc(2024, 2, 1)]
    assert read_times(["01/02/2024"], time_format="month-first").times == [utc(2024, 1, 2)]
    assert read_times(["02 01, 2024"], time_format="%m %d, %Y").times == [utc(2024, 2, 1)]


@pytest.mark.parametrize(
    ("usual", "odd", "reason"),
    [
        (T, 0, "placeholder"),
        (T, -1, "placeholder"),
        (T, 81, "wrong unit"),
        (T, T // 10, "before 1981"),
        (T, T * 1000, "wrong unit"),
        (T * 1000, T, "wrong unit"),
        (T, NOW_NS // SECOND + 86_401, "in the future"),
        (T, 2**63 - 1, "outside the years"),
        (T, None, "no time"),
        ("29-01-2021 07:01", "81", "wrong unit"),
        ("29-01-2021 07:01", "", "no time"),
        ("2024-03-15", "1970-01-01T00:00:00Z", "placeholder"),
        ("2024-03-15", "1900-01-01", "placeholder"),
        ("2024-03-15", "0001-01-01", "not understood"),
        ("2024-03-15", "9999-12-31", "not understood"),
        ("2024-03-15", "0000-00-00", "not understood"),
        ("2024-03-15", "2024-02-30", "not understood"),
        ("2024-03-15", "2024-03-15 14:05 EST", "ISO 8601"),
        ("2024-03-15", "14:05", "ISO 8601"),
        ("2024-03-15", "01/02/2024", "more than one order"),
        (datetime(2024, 1, 1, tzinfo=UTC), datetime(1, 1, 1, tzinfo=UTC), "outside the years"),
        (datetime(2024, 1, 1, tzinfo=UTC), datetime(1970, 1, 20, tzinfo=UTC), "wrong unit"),
    ],
)
def test_an_implausible_time_is_rejected_even_if_it_comes_first(usual, odd, reason):
    result = read_times([odd, usual, usual])
    assert len(result.events) == 2
    assert reason in result.rejects[1]


def test_a_time_less_than_a_day_ahead_is_kept():
    assert not read_times([T, NOW_NS // SECOND + 86_400]).rejects


def test_small_numbers_need_a_unit_which_turns_the_checks_off():
    with pytest.raises(FirstlightError, match="--time-unit"):
        read_times([0, 1, 2])
    assert read_times([0.0, 1.5, -2.0, 1e6], time_unit="h").times == [
        x * SECOND for x in (0, 5400, -7200, 3600 * 10**6)
    ]
    assert read_times([0, 1, 2], time_unit="s").times == [0, SECOND, 2 * SECOND]


def test_naming_the_unit_of_real_times_keeps_the_checks_unless_they_are_turned_off():
    assert list(read_times([0, T, T], time_unit="s").rejects) == [1]
    assert read_times([0, T, T], check_times=False).times == [0, T * SECOND, T * SECOND]
    assert read_times(["1950-01-01"], check_times=False).times == [utc(1950, 1, 1)]


def test_the_unit_is_fixed_by_the_first_file(saved, tmp_path):
    saved(f"user,item,time\na,x,{T * 1000}\n", "1.csv")
    saved(f"user,item,time\nb,x,{T}\n", "2.csv")
    result = read(tmp_path)
    assert result.users == ["a"]
    assert "Unix time in ms" in result.rejects[2]


@pytest.mark.parametrize("pattern", ["%Q", "%H:%M", "%Y %", "%d/%m/%Y"])
def test_a_pattern_that_does_not_fit_is_named(pattern):
    with pytest.raises(FirstlightError, match="--time-format"):
        read_times(["2024-03-15"], time_format=pattern)
