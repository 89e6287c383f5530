import polars as pl
import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats.catalog import CatalogDecoder, read_catalog
from firstlight.stream.formats.log import Log
from firstlight.stream.formats.records import RecordDecoder
from firstlight.stream.formats.settings import ReadSettings, RecordSettings
from tests.formats.support import NOW_NS, utc
from tests.formats.test_event_types import WRITERS, events_of, written

FILMS = pl.DataFrame({"movieId": [7, 8], "title": ["Up", " "], "release_date": ["1929-05-16", None], "price": 3})
ROWS = [("7", "Up", None, None, utc(1929, 5, 16)), ("8", None, None, None, None)]


@pytest.mark.parametrize("kind", [*WRITERS, None])
def test_a_catalogue_may_have_any_format_and_any_of_the_columns(saved, kind):
    table = read_catalog(saved(written(FILMS, kind)) if kind else FILMS, ReadSettings(item="film", time="ts"))
    assert (table.columns, table.rows()) == (["item", "name", "category", "url", "released_ns"], ROWS)


def test_an_id_is_the_item_before_a_name_or_an_address_is(saved):
    path = saved("url,product_name,id\nhttp://a,A,1\n")
    assert read_catalog(path, ReadSettings()).row(0)[:2] == ("1", "A")
    assert read_catalog(path, ReadSettings(item="url")).row(0)[:2] == ("http://a", "A")


@pytest.mark.parametrize(
    ("text", "message"),
    [("item,price\na,1\n", "any of"), ("a,b\n1,2\n", "header"), ("item,released\na,2020-01-01\nb,soon\n", "line 3")],
)
def test_an_unusable_catalogue_says_why(saved, text, message):
    with pytest.raises(FirstlightError, match=message):
        read_catalog(saved(text), ReadSettings())


def test_values_keep_their_order_whatever_their_fields():
    values = [b'{"item": 1, "name": "a"}', b'{"item": 1, "category": "c"}', b"junk", b'{"item": 1, "name": "b"}']
    table, rows, rejects = CatalogDecoder(ReadSettings(), RecordSettings()).decode(values)
    assert table.select("name", "category").rows() == [("a", None), (None, "c"), ("b", None)]
    assert (rows.tolist(), [row for row, _ in rejects]) == ([0, 1, 3], [2])


@pytest.mark.parametrize("kind", [*WRITERS, "topic"])
def test_events_carry_the_category_that_is_named(saved, kind):
    table, settings = events_of(aisle=["toys", None, "x" * 9000]), ReadSettings(category="aisle")
    if kind == "topic":
        values = written(table, "JSON Lines").splitlines()
        events = RecordDecoder(settings, RecordSettings(), ratings=False).decode(values, NOW_NS).events
    else:
        events = next(iter(Log(saved(written(table, kind)), settings, ratings=False, now_ns=NOW_NS))).events
    assert events.category.to_list() == ["toys", "", ""]
