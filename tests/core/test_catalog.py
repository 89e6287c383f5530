"""Names and categories as the catalogue keeps them, and as outputs have them."""

import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import firstlight
from firstlight.operators.catalog.catalog import Catalog
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import SECOND_NS, Expired
from tests.core.logs import events_of, table_of
from tests.core.test_picking import scouted


def test_it_holds_each_items_last_entry_through_any_updates():
    rng, catalog, expected = random.Random(0), Catalog(), {}
    items = [f"i{n}" for n in range(200)]
    for turn in range(60):
        rows = [
            (item, rng.choice([None, f"{item} at {turn}"])) for item in rng.choices(items, k=rng.choice([1, 4, 90]))
        ]
        catalog.update(pl.DataFrame(rows, {"item": pl.String, "name": pl.String}, orient="row"))
        expected = {item: name for item, name in (expected | dict(rows)).items() if name}
        assert catalog.describe(items) == {item: {"name": name} for item, name in expected.items()}
        assert sorted(row for block in catalog.names() for row in block.rows()) == sorted(expected.items())


@pytest.mark.parametrize(
    "url",
    ["javascript:alert(1)//http://a.b", " javascript:1", "data:text/html,x", "//a.b", "ftp://a.b", "http:a.b", "http://",
     "https://a.b/\nx", "https://a.b/ x", "http:///a", "https://a.b/" + "x" * 2000],
)  # fmt: skip
def test_only_web_addresses_are_given_out(url):
    catalog = Catalog(pl.DataFrame({"item": ["a", "b"], "url": [url, "HTTPS://shop.example/b?c=é#d"]}))
    assert catalog.describe(["a", "b"]) == {"b": {"url": "HTTPS://shop.example/b?c=é#d"}}


def saying(rows):
    """Events from (item, seconds, category)."""
    return replace(events_of([("u", item, time) for item, time, _ in rows]), category=Texts.of(row[2] for row in rows))


@pytest.mark.parametrize("seed", range(5))
def test_an_item_has_the_category_of_its_earliest_event_that_names_one_in_any_order(seed):
    rng, catalog = random.Random(seed), Catalog()
    rows = [(f"i{rng.randrange(40)}", rng.randrange(4), rng.choice(["", "b", "a", "c"])) for _ in range(200)]
    for start in range(0, 200, 1 + 20 * seed):
        catalog.observe(saying(rows[start : start + 1 + 20 * seed]))
    expected = {item: {"category": category} for item, _, category in sorted(rows, reverse=True) if category}
    assert catalog.describe([f"i{n}" for n in range(40)]) == expected


def test_an_entry_overrides_events_whose_categories_leave_with_their_items():
    catalog = Catalog(pl.DataFrame({"item": ["a", "b"], "name": ["A", "B"], "category": ["listed", None]}))
    catalog.observe(saying([("a", 1, "x"), ("b", 1, "y"), ("c", 1, "z"), ("d", 1, "w"), ("d", 9, "w")]))
    assert [row["category"] for row in catalog.describe(list("abcd")).values()] == ["listed", "y", "z", "w"]
    catalog.erase(Texts.of(["a", "b"]))
    catalog.expire(Expired(Texts.of(["c", "d"]), np.full(2, SECOND_NS)))
    assert catalog.categories() == ["listed", "w"]
    catalog.observe(saying([("e", 5, "v")]))
    assert catalog.describe(list("bcde")) == {"b": {"name": "B"}, "d": {"category": "w"}, "e": {"category": "v"}}


def test_names_stand_beside_every_item_in_a_replays_outputs(tmp_path):
    log = table_of(scouted())
    log.select("item", title="The " + pl.col("item")).unique().write_ndjson(tmp_path / "items.jsonl")
    result = firstlight.replay(log, catalog=tmp_path / "items.jsonl", rising=True, horizon="2d", ticks=20)
    cited = [each for alert in result.alert_records for each in alert.get("evidence", {}).get("items", [])]
    picks = [alert for alert in result.alert_records if "item" in alert]
    for rows in cited, picks, result.forecasts.to_dicts(), result.extra["picking_now"].to_dicts():
        assert rows and all(row["name"] == f"The {row['item']}" for row in rows)
