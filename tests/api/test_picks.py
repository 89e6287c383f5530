"""The picking-now list, names and categories: in the API, on the page and in `explain`."""

import polars as pl
import pytest
import schemathesis
from playwright.sync_api import expect

import firstlight
from firstlight.queries import walk
from tests.api.rig import MARKUP, link, served
from tests.api.test_explain import explain
from tests.api.test_openapi import CHECKS

CATEGORIES = ["books", "games & <b>toys</b>", "music"]


@pytest.fixture(scope="module")
def shop():
    """A log, and a catalogue in which every name has markup, and every other address is a script."""
    log = firstlight.simulate(users=500, fitness_users=50, steps=2500, max_activity=0.08, seed=7).log
    number = pl.col("item").str.extract(r"(\d+)").cast(int)
    return log.with_columns(rating=5), log.select(pl.col("item").unique()).with_columns(
        name=pl.format("Größe {} {}", number, pl.lit(MARKUP)),
        category=(number % 3).replace_strict(dict(enumerate(CATEGORIES))),
        url=pl.when(number % 2 == 0)
        .then(pl.format("https://shop.example/{}", number))
        .otherwise(pl.lit("javascript:x")),
    )


@pytest.fixture(scope="module")
def settings(shop, tmp_path_factory):
    shop[1].write_parquet(file := tmp_path_factory.mktemp("shop") / "items.parquet")
    return {"catalog": str(file)}


@pytest.fixture(scope="module")
def rig(shop, settings):
    with served(workers=2, rising=True, horizon="7d", **settings) as rig:
        rig.tables = rig.play(shop[0], last=True).tables
        yield rig


def objects_with_an_item(value):
    if isinstance(value, dict | list):
        yield from [value] if isinstance(value, dict) and "item" in value else []
        for each in value.values() if isinstance(value, dict) else value:
            yield from objects_with_an_item(each)


def test_the_list_is_that_of_the_output_in_pages_and_by_category(rig):
    table = rig.tables.extra["picking_now"]
    assert len(table) > 100
    assert rig.get("/api/picks", limit=1000)["items"] == table[:1000].to_dicts()
    for category in CATEGORIES:
        own, answer = table.filter(category=category), rig.get("/api/picks", category=category, offset=3, limit=5)
        assert (answer["total"], answer["items"]) == (len(own), own[3:8].to_dicts())
    assert rig.get("/api/picks", category="none")["total"] == len(rig.get("/api/picks", offset=10**6)["items"]) == 0
    counts = {each["category"]: each["items"] for each in rig.get("/api/categories")["categories"]}
    assert counts == dict(table["category"].value_counts().rows())


def test_the_leaderboard_says_who_is_good_at_what_and_keeps_to_a_category(rig):
    good_at = dict(rig.tables.users.filter("alerting").select("user", "good_at").rows())
    rows = rig.get("/api/users", order="alerting", limit=len(good_at))["users"]
    assert {row["user"]: row["good_at"] for row in rows} == good_at
    chosen = [row["user"] for row in rows if "music" in row["good_at"]]
    assert 0 < len(chosen) < len(rows)
    assert [
        row["user"] for row in rig.get("/api/users", order="alerting", category="music", limit=99)["users"]
    ] == chosen
    user = rig.get("/api/user", id=chosen[0])
    assert [each["category"] for each in user["strengths"] if each["good"]] == user["good_at"] == good_at[chosen[0]]
    assert sum(each["graded_links"] for each in user["strengths"]) == user["graded_links"]
    ordinary = rig.get("/api/users", order="alerting", offset=len(rows))["users"][0]
    assert ordinary["graded_links"] > 0 and rig.get("/api/user", id=ordinary["user"])["strengths"] == []


def test_every_item_in_every_answer_is_named_and_fits_the_description(rig, shop):
    known = shop[1].rows_by_key("item", named=True, unique=True)
    description = schemathesis.openapi.from_url(f"{rig.url}/openapi.json")
    pick = rig.get("/api/picks")["items"][0]
    queries = {
        "user": {"id": pick["pickers"][0]["user"], "links": 50},
        "item": {"id": pick["item"]},
        "search": {"q": "7"},
    }
    for route in ("picks", "rising", "alerts", *queries):
        answer = description[f"/api/{route}"]["GET"].Case(query=queries.get(route)).call_and_validate(checks=CHECKS)
        found = list(objects_with_an_item(answer.json()))
        assert found
        for each in found:
            entry = known[each["item"]]
            assert (each["name"], each["category"]) == (entry["name"], entry["category"])
            assert each.get("url") == (entry["url"] if entry["url"].startswith("https") else None)


def test_the_page_opens_with_the_list_and_one_filter_serves_it_and_the_leaderboard(page, rig):
    page.goto(rig.url)
    expect(page.locator("main > :first-child h2")).to_have_text("Picking now")
    top = rig.get("/api/picks", limit=10)["items"]
    expect(page.locator("#picking a.name")).to_have_text([row["name"] for row in top])
    expect(page.locator("#picking .aside")).to_have_text([row["reason"] for row in top])
    addresses = page.locator("#picking .outside").evaluate_all("links => links.map(link => link.href)")
    assert addresses == [row["url"] for row in top if row["url"]] != []
    assert page.locator("main img, main b, [href^=javascript]").count() == 0

    page.set_viewport_size({"width": 360, "height": 800})
    page.locator("#picking .filter").get_by_text(CATEGORIES[1]).click()
    expect(page.locator("#picking tbody .category")).to_have_text([CATEGORIES[1]] * 10)
    leaders = rig.get("/api/users", order="alerting", category=CATEGORIES[1], limit=10)["users"]
    expect(page.locator("#leaderboard .who > a")).to_have_text([row["user"] for row in leaders])
    expect(page.locator("#leaderboard .who").first).to_contain_text("Good at")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#picking").get_by_text("See all").click()
    expect(page.locator("#picking .filter [aria-current]")).to_contain_text(CATEGORIES[1])

    page.goto(f"{rig.url}/user?id={leaders[0]['user']}")
    expect(page.locator("#strengths tr", has_text=CATEGORIES[1])).to_contain_text("Good at it")
    page.get_by_role("searchbox").fill(top[0]["name"].upper()[:12])
    page.keyboard.press("Enter")
    page.locator("#item-matches").get_by_text(top[0]["name"]).click()
    expect(page.locator("h1")).to_have_text(top[0]["name"])
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_empty_list_says_why(page):
    with served() as rig:
        for phase, said in (("live", "Nobody has shown a knack"), ("holding", "once the engine has caught up")):
            rig.phase = phase
            page.goto(rig.url)
            expect(page.locator("#picking .empty")).to_contain_text(said)
        assert rig.client.get("/api/picks").status_code == 503


def test_a_list_read_in_slices_is_the_same_is_reused_for_a_while_and_forgets_at_once(shop, settings, monkeypatch):
    monkeypatch.setattr(walk, "_SLICE_PLACES", 200)
    with served(**settings) as rig:
        table = rig.play(shop[0], last=True).tables.extra["picking_now"]
        monkeypatch.setattr("firstlight.queries.picking._REST", 10**6)
        first = rig.get("/api/picks", limit=1000)
        assert first["items"] == table[:1000].to_dicts()
        item, user = first["items"][0]["item"], first["items"][0]["pickers"][0]["user"]
        rig.play(link(user, "newest", shop[0]["timestamp"].max() + 1))
        assert rig.get("/api/picks", limit=1000) == first

        rig.engine.catalog.update(shop[1].filter(item=item).with_columns(name=pl.lit("Renamed")))
        assert rig.get("/api/picks")["items"][0]["name"] == "Renamed"
        rig.forget(user)
        assert f'"{user}"' not in rig.client.get("/api/picks?limit=1000").text


def test_explain_names_items_and_says_what_the_user_is_good_at(shop, settings, rig, tmp_path):
    firstlight.replay(shop[0], state=tmp_path / "state", ticks=1, **settings)
    user = rig.get("/api/user", id=rig.get("/api/users", order="growth")["users"][0]["user"])
    text = " ".join(explain(user["user"], tmp_path / "state").stdout.split())
    best, found = user["strengths"][0], user["evidence"]["growth"]["best"][0]
    assert f"{best['category']} {best['graded_links']} {best['outgrowth']:.2f} good at it" in text
    assert found["name"][:12] in text and f"({found['item']})" in text
