"""A cluster of real processes answers as one process does."""

import re
from contextlib import ExitStack

import polars as pl
import pytest
from playwright.sync_api import expect

import firstlight
from firstlight.queries import walk
from firstlight.state.links.events import Subjects
from tests.api.follower import ids_held, raising
from tests.api.rig import link, served


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    """One process and a cluster of two, each with two workers, that have had the same ticks."""
    log = firstlight.simulate(users=500, fitness_users=50, steps=1500, max_activity=0.08, seed=7).log
    log, number = log.with_columns(rating=5), pl.col("item").str.extract(r"(\d+)").cast(int)
    entries = log.select(pl.col("item").unique()).with_columns(
        name=pl.format("Name {}", number), category=pl.format("kind {}", number % 3)
    )
    entries.write_parquet(catalog := tmp_path_factory.mktemp("catalog") / "items.parquet")
    settings = {"catalog": str(catalog), "rising": True, "horizon": "7d", "live": True}
    with ExitStack() as stack:
        both = [stack.enter_context(served(**settings, **shape)) for shape in ({}, {"processes": 2, "workers": 2})]
        for rig in both:
            rig.entries = entries
            for part in log.iter_slices(len(log) // 3 + 1):
                rig.play(part, settle=True, refresh=True)
            rig.play(log.clear(), last=True)
        yield both


def alike(rigs, path, **params):
    one, many = (rig.get(path, **params) for rig in rigs)
    assert many == one
    return one


def test_every_endpoint(rigs):
    for path in "/api/status", "/api/categories", "/api/rising", "/api/perceptive", "/api/alerts", "/api/rejects":
        alike(rigs, path)
    assert alike(rigs, "/api/rising")["items"]
    picks = alike(rigs, "/api/picks", limit=1000)["items"]
    assert any(pick["forecast"] for pick in picks)
    for order in "surprisal", "growth", "alerting":
        assert len(alike(rigs, "/api/users", order=order, limit=60, offset=5)["users"]) == 60
    assert alike(rigs, "/api/users", category="kind 1")["users"]
    users = [row["user"] for row in alike(rigs, "/api/users", order="alerting", limit=200)["users"][::20]]
    assert [bool(alike(rigs, "/api/user", id=user, links=1000)["strengths"]) for user in users][::9] == [True, False]
    for pick in picks[:8]:
        assert alike(rigs, "/api/item", id=pick["item"])["early_adopters"]
    for text in "user-1", "NAME 12", "item-7", " user-20 ":
        assert any(alike(rigs, "/api/search", q=text).values())
    one, many = (rig.client.post("/api/scores", json={"users": ["nobody", *users]}).json() for rig in rigs)
    assert (many, many["unknown"]) == (one, ["nobody"])
    assert [rigs[1].client.get(f"/api/{role}?id=nobody").status_code for role in ("user", "item")] == [404, 404]


def test_a_user_whose_links_take_many_slices(rigs, monkeypatch):
    user = rigs[0].get("/api/users", order="growth")["users"][0]["user"]
    whole = rigs[0].get("/api/user", id=user, links=1000)
    monkeypatch.setattr(walk, "_SLICE_PLACES", 5 * whole["links"] // 20)
    assert rigs[1].get("/api/user", id=user, links=1000) == whole


def test_every_page(rigs, page):
    pick = rigs[0].get("/api/picks")["items"][0]
    subjects = f"/item?id={pick['item']}", f"/user?id={pick['pickers'][0]['user']}", "/search?q=name+1"
    for path in "/", "/picks", "/users", "/alerts", "/rising", "/perceptive", *subjects:
        one, many = (re.sub(r'data-erasures="\w+"', "", rig.client.get(path).raise_for_status().text) for rig in rigs)
        assert many == one
    page.goto(rigs[1].url)
    page.get_by_role("link", name=pick["name"], exact=True).first.click()
    expect(page.locator("main")).to_contain_text(pick["pickers"][0]["user"])


def test_an_error_in_another_process_reaches_the_asker_and_stops_nothing(rigs):
    with pytest.raises(RuntimeError, match=r"shard 3 could not answer: ZeroDivisionError"):
        rigs[1].engine.questions.ask_each({3: raising})
    alike(rigs, "/api/users")


def test_an_erased_id_leaves_every_process(rigs):
    rig, entries = rigs[1], rigs[1].entries
    items, user = set(entries["item"][:40]), rig.get("/api/users")["users"][0]["user"]
    before = rig.engine.questions.ask(ids_held)
    assert all(held["catalog"] & items for held in before)
    assert len(before[3]["catalog"]) < 0.6 * len(entries)  # a process keeps only its own
    rig.engine.catalog.replace(entries.filter(~pl.col("item").is_in(items)))
    rig.play(link("", "").clear(), erase=Subjects(frozenset([user]), frozenset(items)), settle=True)
    while rig.play(link("", "").clear(), settle=True).erasing:
        pass
    rig.play(link("", "").clear())
    for held in rig.engine.questions.ask(ids_held):
        assert not (held["catalog"] | held["shard"]) & {user, *items}
