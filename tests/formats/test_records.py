import json

import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats import limits
from firstlight.stream.formats.records import RecordDecoder
from firstlight.stream.formats.settings import ReadSettings, RecordSettings
from tests.formats.support import NOW_NS, SECOND, T, triples, utc


def decoder(remembered=None, ratings=False, **settings):
    return RecordDecoder(ReadSettings(**settings), RecordSettings(), ratings=ratings, remembered=remembered)


def value(**fields):
    record = {"user": "a", "item": "x", "ts": T} | fields
    return json.dumps({key: field for key, field in record.items() if field is not ...}, indent=2).encode()


def test_each_value_is_an_event_a_reject_or_filtered():
    values = [
        value(user=42, type="star", rating=4),
        b"\xff",
        value(type="view"),
        b"",
        value(user="42", type="star"),
        b"\0\0\0\0\1avro",
        value(type="star", note="x" * limits.RECORD_BYTES),
        b'{"a":' * 100_000,
        value(user=228930314431312345, type="star", rating="n/a"),
    ]
    events, rows, rejects, filtered = decoder(event_type=("star",)).decode(values, NOW_NS)
    assert events.user.to_list() == ["42", "42", "228930314431312345"]
    assert (rows.tolist(), filtered, str(events.rating.tolist())) == ([0, 4, 8], 1, "[4.0, nan, nan]")
    reasons = {1: "JSON", 3: "JSON", 5: "--schema-registry", 6: "longer", 7: "nested"}
    assert [row for row, _ in rejects] == list(reasons)
    assert all(reasons[row] in reason for row, reason in rejects)


@pytest.mark.parametrize("first", [b"junk", b"{}", value(user=...), value(ts=0), value(ts=81), value(ts=...)])
def test_a_bad_first_value_fixes_nothing(first):
    decoding = decoder()
    assert len(decoding.decode([first], NOW_NS).rejects) == 1
    assert triples(decoding.decode([value(ts=T * 1000)], NOW_NS).events) == [("a", "x", T * SECOND)]


def test_the_mapping_and_unit_outlive_a_restart():
    first = decoder()
    first.decode([value(ts=T * 1000)], NOW_NS)
    later = decoder(json.loads(json.dumps(first.remembered())))
    decoded = later.decode([value(ts=T, user_id="b"), value(ts=T * 1000, user_id="b")], NOW_NS)
    assert triples(decoded.events) == [("a", "x", T * SECOND)]
    assert "Unix time in ms" in decoded.rejects[0][1]


def test_the_first_stored_form_still_opens():
    stored = {
        "version": 1,
        "fields": {"user": "who", "item": "item", "time": "ts"},
        "times": {"unit": None, "order": "month-first", "steps": False},
    }
    decoded = decoder(stored).decode([value(who="b", ts="01/02/2024")], NOW_NS)
    assert triples(decoded.events) == [("b", "x", utc(2024, 1, 2))]


def test_a_setting_outranks_what_was_remembered():
    first = decoder()
    first.decode([value(ts=T * 1000)], NOW_NS)
    decoded = decoder(first.remembered(), user="who", time_unit="s").decode([value(who="b")], NOW_NS)
    assert triples(decoded.events) == [("b", "x", T * SECOND)]


def test_values_with_no_time_take_kafkas_until_they_turn_out_to_have_one():
    decoding = decoder()
    decoded = decoding.decode([value(ts=...)] * 2, NOW_NS, [T * 1000 + 847, -1])
    assert (decoded.events.time_ns.tolist(), len(decoded.rejects)) == ([T * SECOND + 847_000_000], 1)
    assert "Kafka" in decoding.mapping
    decoded = decoding.decode([value(ts=T - 5, stars=3)], NOW_NS, [T * 1000])
    assert (decoded.events.time_ns.tolist(), decoded.events.rating.tolist()) == ([(T - 5) * SECOND], [3])
    assert decoder(time="@record").decode([value(ts=T - 5)], NOW_NS, [T * 1000]).events.time_ns[0] == T * SECOND


def test_once_kafkas_times_are_established_an_odd_value_cannot_replace_them():
    decoding = decoder()
    for values in ([value(ts=...)] * 20, [value(ts=T - 5)], [value(ts=...)]):
        assert decoding.decode(values, NOW_NS, [T * 1000] * len(values)).events.time_ns[0] == T * SECOND


def test_a_rating_is_kept_even_if_the_first_values_had_none():
    decoding = decoder()
    decoding.decode([value()], NOW_NS)
    assert decoding.decode([value(), value(rating=4), value()], NOW_NS).events.rating[1] == 4


@pytest.mark.parametrize(
    ("unclear", "flag"),
    [(value(user=...), "--user"), (value(ts=81), "--time-unit"), (value(ts="01/02/2024"), "--time-format")],
)
def test_settings_that_do_not_fit_the_topic_stop_the_run_but_later_oddities_do_not(unclear, flag):
    with pytest.raises(FirstlightError, match=flag):
        decoder().decode([unclear] * 20, NOW_NS)
    decoding = decoder()
    decoding.decode([value(ts="2024-01-01")], NOW_NS)
    assert len(decoding.decode([unclear] * 100, NOW_NS).rejects) == 100


def test_a_late_doubt_about_an_optional_field_does_not_stop_the_run():
    decoding = decoder()
    decoding.decode([value(ts=...)], NOW_NS, [T * 1000])
    assert len(decoding.decode([value(date=T)], NOW_NS, [T * 1000]).events) == 1


def test_a_long_run_of_other_types_or_empty_fields_at_the_start_is_no_wrong_setting():
    decoding = decoder(event_type=("buy",))
    assert decoding.decode([b'{"type": "ping"}'] * 50, NOW_NS).filtered == 50
    assert len(decoding.decode([value(type="buy", user=None)] * 50, NOW_NS).rejects) == 50
    decoded = decoding.decode([b'{"type": "ping"}'] * 5000 + [value(type="buy", user={"id": 7})], NOW_NS)
    assert (decoded.events.user.to_list(), decoded.filtered) == (["7"], 5000)


def test_needed_ratings_must_be_seen_or_named():
    with pytest.raises(FirstlightError, match="--rating"):
        decoder(ratings=True).decode([value()] * 20, NOW_NS)
    decoding = decoder(ratings=True, rating="grade")
    assert len(decoding.decode([value()] * 20, NOW_NS).events) == 20
    assert decoding.decode([value(), value(grade=2), *[value()] * 99], NOW_NS).events.rating[1] == 2


@pytest.mark.parametrize("odd", [b"", b"junk", b'{"user":"007","item":"x","ts":%d}' % T, value(user=7), b"{}{}"])
def test_a_large_batch_gives_what_small_ones_do(odd):
    values = [b'{"user":%d,"item":"x","ts":%d,"rating":4.5}' % (user, T + user) for user in range(3000)]
    values[1501] = odd
    whole, decoding = decoder().decode(values, NOW_NS), decoder()
    parts = [decoding.decode(values[start : start + 1000], NOW_NS) for start in (0, 1000, 2000)]
    assert triples(whole.events) == [event for part in parts for event in triples(part.events)]
    assert whole.rejects == [(row + 1000, reason) for row, reason in parts[1].rejects]
    assert whole.events.rating[-1] == 4.5


@pytest.mark.parametrize(
    ("changed", "setting"),
    [
        ({"ts": T * 1000}, {"time_unit": "ms"}),
        ({"ts": "29_01_2021"}, {"time_format": "%d_%m_%Y"}),
        ({"user": ..., "who": "a"}, {"user": "who"}),
        ({"user": {"id": "a"}}, {"user": "user.id"}),
        ({"ts": ..., "at": T * 1000}, {"time": "at"}),
        ({"rating": ..., "grade": 5}, {"rating": "grade"}),
    ],
)
def test_an_outdated_reading_still_serves_the_values_that_only_it_fits(changed, setting):
    first = decoder(ratings=True)
    old, new = value(item="old", rating=5), value(**{"item": "new", "rating": 5} | changed)
    first.decode([old], NOW_NS)
    mended = decoder(first.remembered(outdated=True), ratings=True, **setting)
    assert triples(mended.decode([old] * 50, NOW_NS).events) == [("a", "old", T * SECOND)] * 50
    restarted = decoder(json.loads(json.dumps(mended.remembered())), ratings=True, **setting)
    restarted.decode([new] * 3, NOW_NS)
    decoded = restarted.decode([new, old, b"junk", new], NOW_NS)
    assert (decoded.events.item.to_list(), decoded.rows.tolist()) == (["new", "old", "new"], [0, 1, 3])
    assert (decoded.events.rating.tolist(), decoded.filtered, len(decoded.rejects)) == ([5, 5, 5], 0, 1)


def test_an_outdated_path_still_serves_where_its_start_has_become_the_field():
    first = decoder()
    first.decode([value(user={"id": "old"})], NOW_NS)
    mended = decoder(first.remembered(outdated=True), user="user")
    decoded = mended.decode([value(user="new"), value(user={"id": "old"}), value(user=[1])] * 100, NOW_NS)
    assert (decoded.events.user.to_list(), len(decoded.rejects)) == (["new", "old"] * 100, 100)


@pytest.mark.parametrize("size", [1, 6, 400])
def test_numbers_and_dates_may_be_mixed_in_batches_of_any_size(size):
    values, decoding = [value(ts=time) for time in (T, "2023-11-14T22:13:20Z", T + 0.0, str(T))] * 400, decoder()
    for start in range(0, 4 * size, size):
        assert decoding.decode(values[start : start + size], NOW_NS).events.time_ns.tolist() == [T * SECOND] * size


def test_a_reading_that_was_replaced_by_choice_is_gone():
    first = decoder()
    first.decode([value()], NOW_NS)
    assert len(decoder(first.remembered(), user="who").decode([value(who="b"), value()], NOW_NS).rejects) == 1
