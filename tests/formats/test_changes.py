import json

import pyarrow as pa
import pytest
from pyarrow import parquet

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats.log import Log
from firstlight.stream.formats.records import RecordDecoder
from firstlight.stream.formats.settings import ReadSettings, RecordSettings
from tests.formats.support import NOW_NS, SECOND, T, decoded, read, triples


def change(op, user, **more):
    row = {"user_id": user, "item_id": 7, "created_at": (T + user) * 10**6} | more
    clocks = {"source": {"ts_ms": (T + 500) * 1000}, "ts_ms": (T + 900) * 1000}
    return {"before": row if op in "ud" else None, "after": None if op == "d" else row, "op": op} | clocks


CHANGES = [change("d", 1), change("r", 2), change("c", 3), change("u", 3), change("d", 3)]
MOVES = [change("u", 4) | {"before": change("d", 2)["before"]}, change("u", 5) | {"before": None}]
EVENTS = [
    (user, "7", (T + seconds) * SECOND, seconds == 500)
    for user, seconds in [("1", 500), ("2", 2), ("3", 3), ("3", 3), ("3", 500)]
]


def taken(parts):
    return [(*event, removed) for part in parts for event, removed in zip(triples(part), part.removals(), strict=True)]


@pytest.mark.parametrize("settings", [{}, {"user": "user_id"}, {"user": "USER_ID", "time": "created_at"}])
@pytest.mark.parametrize("form", ["JSON Lines", "with a schema", "Parquet", "topic", "topic, restarting"])
def test_rows_have_their_own_times_and_deletes_are_removals(saved, tmp_path, form, settings):
    records = [{"schema": {"type": "struct"}, "payload": each} for each in CHANGES] if "schema" in form else CHANGES
    if form == "topic":
        parts = [decoded(records, [1] * len(records), **settings).events]
    elif form == "topic, restarting":
        parts, remembered = [], None
        for record in records:
            decoder = RecordDecoder(ReadSettings(**settings), RecordSettings(), ratings=False, remembered=remembered)
            parts.append(decoder.decode([json.dumps(record).encode()], NOW_NS, [1]).events)
            remembered = decoder.remembered()
            assert not decoder.is_changed
    else:
        path = saved("\n".join(map(json.dumps, records)))
        if form == "Parquet":
            parquet.write_table(pa.Table.from_pylist(records), path)
        parts = [chunk.events for chunk in Log(path, ReadSettings(**settings), ratings=False, now_ns=NOW_NS)]
    assert taken(parts) == EVENTS


@pytest.mark.parametrize("form", ["file", "topic"])
def test_an_update_of_the_user_withdraws_the_old_link(saved, form):
    records = [*MOVES, change("c", 6)]
    log = Log(saved("\n".join(map(json.dumps, records))), ReadSettings(), ratings=False, now_ns=NOW_NS)
    parts = [chunk.events for chunk in log] if form == "file" else [decoded(records, [1] * 3).events]
    expected = [("4", 4), ("2", 500), ("5", 5), ("6", 6)]
    assert taken(parts) == [(user, "7", (T + seconds) * SECOND, seconds == 500) for user, seconds in expected]


def test_a_query_that_filters_a_feed_keeps_its_deletes():
    settings = ReadSettings(query="SELECT * FROM events WHERE op <> 'u'")
    decoder = RecordDecoder(settings, RecordSettings(), ratings=False)
    parts = [decoder.decode([json.dumps(record).encode()], NOW_NS).events for record in CHANGES[1:]]
    assert taken(parts) == [*EVENTS[1:3], EVENTS[4]]


def test_the_delete_of_a_row_that_made_no_link_is_left_out():
    result = decoded([change(op, 1, action=action) for action in ("like", "view") for op in "cd"], event_type=("like",))
    assert (result.events.removals().tolist(), result.filtered) == ([False, True], 2)


def test_a_delete_that_shows_only_the_key_is_rejected():
    assert decoded([change("c", 1), change("d", 1) | {"before": {"id": 5}}]).rejects == [(1, "no user")]


def test_a_row_with_no_time_takes_no_clock_unasked():
    records = [change("r", 1) | {"after": {"user_id": 1, "item_id": 7}}] * 20
    with pytest.raises(FirstlightError, match="--time"):
        decoded(records, [T * 1000] * 20)
    assert decoded(records, user="after.user_id", time="source.ts_ms").events.time_ns[0] == (T + 500) * SECOND


def test_unwrapped_rows_that_mark_deletes_are_asked_about(saved):
    records = [{"user": "a", "item": "x", "ts": T, "__deleted": mark} for mark in ("false", "true")]
    with pytest.raises(FirstlightError, match="--event-field __deleted"):
        read(saved("\n".join(map(json.dumps, records))))
    with pytest.raises(FirstlightError, match="--event-field __deleted"):
        decoded(records)
    assert decoded(records, event_field="__deleted", remove_type=("true",)).events.removed.tolist() == [False, True]
