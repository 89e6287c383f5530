import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats import limits
from firstlight.stream.formats.records import RecordDecoder
from firstlight.stream.formats.settings import ReadSettings, RecordSettings
from tests.formats.support import NOW_NS, SECOND, T, decoded, read, triples, utc
from tests.formats.test_event_types import WRITERS, json_lines, taken, written

ROWS = pl.DataFrame({"Who": ["007", "b", None, "d"], "what": [1, 2, 3, 4], "day": ["45366.5", "45366", "45366", "x"]})
SERIAL = "TIMESTAMP '1899-12-30' + to_seconds(day::DOUBLE * 86400)"
LOG = f"user,item,ts\na,x,{T}\n"


@pytest.mark.parametrize("kind", [*WRITERS, "Polars", "pandas", "topic"])
def test_a_query_renames_computes_and_filters_and_rejects_keep_their_places(saved, kind):
    query = f"SELECT who AS user, e.what AS item, {SERIAL} AS time FROM events e WHERE item::INT <> 2"
    if kind == "topic":
        result = decoded(ROWS.to_dicts(), query=query)
        events, rejects = triples(result.events), {row + 1: reason for row, reason in result.rejects}
    else:
        source = saved(written(ROWS, kind)) if kind in WRITERS else ROWS if kind == "Polars" else ROWS.to_pandas()
        result = read(source, query=query)
        events, rejects = result.events, {line - (kind == "CSV"): reason for line, reason in result.rejects.items()}
    assert (events, result.filtered) == ([("007", "1", utc(2024, 3, 15, 12))], 1)
    assert rejects == {
        3: "no user",
        4: "--query: Conversion Error: Could not convert string ... to DOUBLE when casting from source column day",
    }


def test_lists_and_maps_of_a_table():
    props = pa.array([[("who", "a")], [("who", "b")]], pa.map_(pa.string(), pa.string()))
    table = pa.table({"props": props, "cart": [[{"sku": "x"}, {"sku": "y"}], []], "at": [{"ts": T}] * 2})
    query = "SELECT props['who'] AS user, line.sku, \"at\".ts FROM events, unnest(cart) AS lines(line)"
    result = read(table, query=query)
    assert (sorted(result.events), result.filtered) == ([("a", "x", T * SECOND), ("a", "y", T * SECOND)], 1)


@pytest.mark.parametrize("size", [1, 4])
def test_json_gives_the_same_in_batches_of_any_size_whatever_fields_they_lack(size):
    cart = {"by": {"id": 10**20 + 1}, "items": [{"id": "x"}, {"id": 7}]}
    values = [json.dumps(record).encode() for record in ({"ping": 1}, {"order": cart}, [], {"order": cart})]
    query = """SELECT "order"."by".id AS user, unnest("order".items ->> '$[*].id') AS item FROM events"""
    decoder, found = RecordDecoder(ReadSettings(query=query), RecordSettings(), ratings=False), []
    for start in range(0, 4, size):
        result = decoder.decode(
            values[start : start + size], NOW_NS, [T * 1000 + row for row in range(start, 4)][:size]
        )
        found += zip((result.rows + start).tolist(), triples(result.events), strict=True)
        assert [row + start for row, _ in result.rejects] in ([], [2])
    user = str(10**20 + 1)
    assert found == [(row, (user, item, T * SECOND + row * 10**6)) for row in (1, 3) for item in "x7"]


def test_names_that_a_query_defines_are_not_taken_for_fields():
    query = """SELECT user.id AS user,
        list_filter(from_json(tags, '[{"key": "TEXT"}]'), lambda tag: tag.key > 'a') AS kept,
        kept[1].key AS item, ts FROM events"""
    assert decoded([{}], query=query).rejects == [(0, "no user")]
    record = {"user": {"id": 1}, "tags": [{"key": "a"}, {"key": "b"}], "ts": T}
    assert triples(decoded([record], query=query).events) == [("1", "b", T * SECOND)]


def test_a_star_keeps_a_type_field_that_few_records_have(saved):
    lines = json_lines(*({"action": "unlike"} if row == 777 else {} for row in range(1000)))
    assert taken(saved(lines), query="SELECT * FROM events WHERE user <> 'u0'")[1] == ["u777"]


def test_blank_and_bad_lines_are_not_counted_as_left_out(saved):
    result = read(saved(f"{LOG}\nb,y,{T}\nc,y,{T},more\n"), query="SELECT * FROM events WHERE item = 'x'")
    assert (result.users, result.filtered, list(result.rejects)) == (["a"], 1, [5])


def test_times_with_no_zone_are_in_utc_and_python_variables_are_out_of_reach(saved):
    assert read(saved(LOG), query="SELECT user, item, '2024-03-15'::TIMESTAMPTZ AS time FROM events").times == [
        utc(2024, 3, 15)
    ]
    secrets = pd.DataFrame({"value": ["hidden"]})  # noqa: F841
    with pytest.raises(FirstlightError, match="--query"):
        read(saved(LOG), query="SELECT value AS user, item, ts FROM events, query_table('secrets')")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELEC user FROM events", "--query: .*syntax error"),
        ("SELECT usr, item, ts FROM events", '--query: .*"usr" not found'),
        ("SELECT user, item, ts / 2 AS time FROM events", "--query: .*VARCHAR"),
        ("SELECT user, item FROM events", "found no time"),
        ("SELECT * FROM events WHERE user = 'nobody'", "no events that --query keeps"),
        ("SELECT * FROM logs", "FROM events"),
        ("SELECT * FROM events; SELECT 1", "one SELECT"),
        ("SELECT * FROM (SELECT user FROM events)", "one SELECT"),
        ("COPY events TO 'out.csv'", "--query"),
        ("SELECT * FROM events LIMIT 1", "one record at a time"),
        ("SELECT user, item, min(ts) AS ts FROM events GROUP BY ALL", "one record at a time"),
        ("SELECT user, item, min(ts) OVER () AS ts FROM events", "one record at a time"),
    ],
)
def test_a_wrong_query_is_one_clear_line(saved, query, message):
    with pytest.raises(FirstlightError, match=message) as raised:
        read(saved(LOG), query=query)
    assert "\n" not in str(raised.value)


def test_a_query_that_fails_on_many_records_stops(saved, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_FAILURES", 5)
    with pytest.raises(FirstlightError, match=r"Could not convert.*try\(\)"):
        read(saved(LOG + f"a,x,{T}\n" * 20), query="SELECT user, item::INT AS item, ts FROM events")


@pytest.mark.parametrize("reading", ["read_text(item)", "read_text('{path}')", "read_csv('{path}')"])
def test_a_query_cannot_read_a_file(saved, reading):
    path = saved("hidden\n", "secret.csv")
    query = f"SELECT user, other::TEXT AS item, ts FROM events, {reading.format(path=path)} AS other"
    with pytest.raises(FirstlightError, match="disabled by configuration|does not support lateral"):
        read(saved(f"user,item,ts\na,{path},{T}\n"), query=query)
