import json

import pyarrow as pa
import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats.settings import ReadSettings
from tests.formats.support import SECOND, T, decoded, read, triples


@pytest.mark.parametrize(
    "header",
    [
        "userId,movieId,timestamp",
        "user_id,product_id,ts",
        "CustomerID,StockCode,InvoiceDate",
        "USER ID,Item Id,created_at",
        "reviewerID,asin,unixReviewTime",
        "visitorid,itemid,event_time",
        "user_id:token,item_id:token,timestamp:float",
        "username,url,Time (UTC)",
    ],
)
def test_usual_names_need_no_flags(saved, header):
    result = read(saved(f"id,{header},title,updated_at\n1,u,i,{T},t,0\n"))
    assert result.events == [("u", "i", T * SECOND)]
    assert result.mapping == "user = {}, item = {}, time = {} (Unix time in s)".format(*header.split(","))


@pytest.mark.parametrize(
    ("header", "settings", "message"),
    [
        ("user_id,customer_id,item,ts", {}, "'user_id' or 'customer_id'; choose with --user"),
        ("user,item,ts,created_at", {}, "'ts' or 'created_at'; choose with --time"),
        ("user,user,item,ts", {}, "2 columns are named 'user'"),
        ("user,thing,ts", {}, "no item among 'user', 'thing', 'ts'; name it with --item"),
        ("user,item,ts", {"user": "who"}, "--user: there is no 'who'"),
        ("user,item,ts", {"ratings": True}, "--rating"),
        ("user,item,ts", {"event_type": ("star",)}, "--event-field"),
        ("user,item,ts", {"user": "item", "item": "item"}, "both the user and the item"),
    ],
)
def test_doubt_names_the_columns_and_the_flag(saved, header, settings, message):
    with pytest.raises(FirstlightError, match=message):
        read(saved(f"{header}\n"), **settings)


def test_a_flag_chooses_in_any_letter_case(saved):
    assert read(saved(f"user_id,Customer,item,ts\na,b,x,{T}\n"), user="customer").users == ["b"]


@pytest.mark.parametrize("types", [("purchase", "star"), ("purchase,star",)])
def test_other_event_types_are_left_out_and_not_judged(saved, types):
    path = saved(f"user,item,ts,event_type\na,x,{T},purchase\nb,x,{T},view\nc,,,login\nd,x,{T},star\ne,x,{T},\n\n")
    result = read(path, event_type=types)
    assert (result.users, result.filtered, result.rejects) == (["a", "d"], 2, {6: "no event type"})
    with pytest.raises(FirstlightError, match="events of type buy"):
        read(path, event_type=("buy",))


@pytest.mark.parametrize(
    "settings",
    [
        {"time_unit": "s", "time_format": "%s"},
        {"time_format": "dd/mm/yyyy"},
        {"encoding": "zip"},
        {"event_type": ("a",), "remove_type": ("A",)},
    ],
)
def test_settings_that_make_no_sense_are_refused(settings):
    with pytest.raises(FirstlightError):
        ReadSettings(**settings)


@pytest.fixture(params=["JSON Lines", "table", "topic"])
def events_in(request, saved):
    """Of 20 records alike. On a topic, Kafka's timestamp is there to fall back on."""

    def events(record, **settings):
        if request.param == "topic":
            return triples(decoded([record] * 20, [T * 1000 + 5] * 20, **settings).events)
        source = pa.Table.from_pylist([record]) if request.param == "table" else saved(json.dumps(record))
        return read(source, **settings).events

    return events


@pytest.mark.parametrize(
    ("record", "settings"),
    [
        ({"user": "a", "starred_at": T, "repo": {"id": "x", "created_at": T - 9}}, {}),
        ({"user": {"id": "a", "time": T - 9}, "item": "x", "context": {"time": T}}, {}),
        ({"user": "a", "subject": {"uri": "x", "time": T - 9}, "meta": {"ts": T}}, {"item": "subject.uri"}),
        ({"post": {"user_id": "a", "item_id": "x", "time": T}}, {}),
        ({"schema": {"type": "struct", "time": 1}, "payload": {"user": "a", "item": "x", "time": T}}, {}),
        ({"user": "a", "item": "x", "created_at": T, "__source_ts_ms": 5, "__ts_ms": 5}, {}),
    ],
)
def test_the_time_is_that_of_the_event(events_in, record, settings):
    assert events_in(record, **settings)[0] == ("a", "x", T * SECOND)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"user": "a", "shared_at": T, "repo": {"id": "x", "created_at": T}}, "'shared_at'.*--time"),
        ({"user": "a", "item": "x", "ts": {"long": T}}, "'ts.long'.*--time"),
        ({"ts": T, "data": {"user": "a", "item": "x", "created_at": T}}, "'ts' or 'data.created_at'"),
        ({"user": "a", "item": "x", "date": "2024-03-15", "time": "10:00"}, "--query"),
        ({"user": "a", "items": [{"id": "x"}], "time": T}, "--query"),
        ({"schema": {"type": "string"}, "payload": '{"user": "a"}'}, "Kafka Connect's envelope"),
    ],
)
def test_no_field_is_guessed(events_in, record, message):
    with pytest.raises(FirstlightError, match=message):
        events_in(record)


def test_a_time_that_cannot_be_read_is_not_replaced_by_kafkas():
    records = [{"user": "a", "item": "x", "ts": time} for time in ([2024, 3, 15], "soon", None)]
    for record in records:
        assert len(decoded([record], [T * 1000]).rejects) == 1


def test_a_rating_within_the_item_is_not_the_users(saved):
    path = saved(json.dumps({"user": "a", "movie": {"id": "x", "rating": 4}, "ts": T}))
    assert read(path, keep_ratings=True).ratings == []
    assert read(path, ratings=True, rating="movie.rating").ratings == [4]
