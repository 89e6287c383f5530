"""The lists of the live page: paging, search, long ids and the keyboard."""

import polars as pl
import pytest
from playwright.sync_api import expect

from firstlight.http import paging
from firstlight.queries.verdicts import with_basis
from tests.api.rig import link, rated, served
from tests.core.logs import HOUR_S, START_S, town

TOWN = town()
END_S = TOWN[-1][2]


def paged_through(page, rows, onward):
    keys = page.locator(rows).evaluate_all("rows => rows.map(row => row.dataset.key)")
    if not onward.count():
        return keys
    with page.expect_navigation():
        onward.click()
    return keys + paged_through(page, rows, onward)


@pytest.fixture(scope="module")
def rig():
    with served(picks_per_day=1000) as rig:
        rig.play(rated(TOWN))
        rig.play(rated([("scout", f"fresh-{number}", END_S + number) for number in range(120)]))
        yield rig


def test_the_leaderboard_the_feed_and_search_page_through_to_their_ends(page, rig):
    page.goto(rig.url)
    expect(page.locator("#leaderboard .pager")).to_contain_text("The first 10.")
    page.locator("#leaderboard").get_by_text("See all").click()
    page.get_by_text("By growth evidence").click()
    page.wait_for_url("**/users?order=growth")
    users = [row["user"] for row in rig.get("/api/users", order="growth", limit=1000)["users"]]
    assert paged_through(page, "#leaderboard tbody tr", page.get_by_text("Next")) == users
    assert [row["user"] for row in rig.get("/api/users", order="growth", limit=5, offset=200)["users"]] == users[
        200:205
    ]
    assert len(users) > 205

    page.goto(f"{rig.url}/alerts?kind=pick")
    picks = [alert["id"] for alert in reversed(rig.alerts) if alert["kind"] == "pick"]
    assert paged_through(page, "#alerts li", page.locator("#older")) == picks
    expect(page.locator(".pager")).to_contain_text("No older alerts")
    assert rig.get("/api/alerts", kind="pick", before=picks[110], limit=1)["alerts"][0]["id"] == picks[111]

    page.goto(f"{rig.url}/search?q=fresh")
    found = paged_through(page, "#item-matches tbody tr", page.get_by_text("Next"))
    assert found == sorted(f"fresh-{number}" for number in range(120))


def test_a_list_that_cannot_be_paged_further_says_so(page, rig):
    page.goto(f"{rig.url}/search?q=i&page={paging.MOST_ROWS // 50}")
    expect(page.locator("#item-matches .pager")).to_contain_text("Rows 951 to 1,000. No more are listed here.")
    expect(page.get_by_text("Next")).to_have_count(0)


def test_the_status_is_in_words_on_screen_and_on_paper(page, rig):
    users = rig.get("/api/users", order="alerting", limit=50)["users"]
    page.goto(f"{rig.url}/users")
    for media in ("screen", "print"):
        page.emulate_media(media=media)
        shown = [text.lower() for text in page.locator("#leaderboard .badge").all_inner_texts()]
        assert shown == [with_basis(row["verdict"], row["basis"]) for row in users]
        assert shown[0].startswith("alerting on") and shown[-1] == "within chance"


def test_lately_early_on_looks_past_the_links_that_came_last(page):
    with served() as rig:
        rig.play(rated([*TOWN, ("ann", "novelty", END_S + 1)]))
        busy = rated(TOWN).group_by("item").len().filter(pl.col("len") >= 5)["item"]
        rig.play(rated([("ann", item, END_S + 2) for item in busy]))
        rig.play(rated([(user, f"x{n}", START_S + (user == "ann")) for n in range(300) for user in [*"abcde", "ann"]]))
        assert rig.get("/api/user", id="ann")["links"] > 1100
        page.goto(f"{rig.url}/user?id=ann")
        expect(page.locator("#picks a")).to_have_text(["novelty"])


def test_an_update_leaves_the_keyboard_where_it_was(page):
    with served(picks_per_day=1000) as rig:
        rig.play(rated(TOWN))
        rig.play(link("scout", "followed", END_S))
        page.clock.install()
        with page.expect_response("**/api/alerts/stream"):
            page.goto(rig.url)
        page.keyboard.press("Tab")
        for name, count in (("moved", 2), ("pushed-off", 20)):
            (followed := page.locator("#alerts").get_by_role("link", name="followed")).focus()
            rig.play(rated([("scout", f"{name}-{number}", END_S + HOUR_S) for number in range(count)]))
            page.clock.fast_forward(6000)
            page.clock.fast_forward(6000)
            expect(page.locator("#alerts li").first).to_contain_text(name)
            expect(followed).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("followed")


def test_search_forgives_spaces_case_and_accents(page):
    users = ["Straße", "user-12", "user-120", "İstanbul", "café", "ΟΔΟΣ", "a b"]
    with served() as rig:
        rig.play(pl.concat([link(user, "x") for user in users] + [link("user-120", "y")]))
        page.goto(rig.url)
        for text, found in ((" user-12\t", ["user-12", "user-120"]), ("STRASSE", ["Straße"])):
            page.get_by_role("searchbox").fill(text)
            page.keyboard.press("Enter")
            expect(page.locator("#user-matches a")).to_have_text(found)
        wanted = {"ẞ": "Straße", "istanbul": "İstanbul", "CAFÉ": "café", "cafe\u0301\u200b": "café", "οδος": "ΟΔΟΣ"}
        for text, user in (wanted | {" ": "a b"}).items():
            assert [match["user"] for match in rig.get("/api/search", q=text)["users"]] == [user]
        assert rig.get("/api/search", q="\u200b")["users"] == rig.get("/api/search", q=".")["users"] == []


def test_long_ids_take_little_room_and_can_be_told_apart(page):
    items = [f"https://shop.example/{'p' * 900}{middle}{'q' * 900}" for middle in "12"] + [
        "twin",
        "twin ",
        "twin\u200b",
    ]
    page.set_viewport_size({"width": 360, "height": 800})
    with served() as rig:
        rig.play(rated(TOWN))
        rig.play(rated([("scout", item, END_S + 24 * HOUR_S) for item in items]))
        page.goto(f"{rig.url}/alerts")
        rows = page.locator("#alerts li").all()[: len(items)]
        assert len({row.get_by_role("link").last.inner_text().strip() for row in rows}) == len(items)
        assert max(row.bounding_box()["height"] for row in rows) < 130
        page.locator("#alerts a", has_text="https://").first.click()
        assert page.locator("h1").text_content() in items[:2]
        assert page.locator("h1").bounding_box()["height"] < 200
