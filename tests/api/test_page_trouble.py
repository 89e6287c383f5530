"""An open page, when the engine restarts, refuses, forgets or rejects."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from firstlight.operators.engine.ticks import Mode
from tests.api.rig import link, rated, served
from tests.core.logs import town
from tests.live.conftest import site  # noqa: F401
from tests.live.support import crowd, until

TOWN = rated(town())


@pytest.mark.parametrize(("role", "subject"), [("user", "scout"), ("item", "i62")])
def test_a_page_opened_during_a_restart_waits_and_fills_in(page, role, subject):
    with served() as rig:
        rig.phase = "restoring"
        page.clock.install()
        assert page.goto(f"{rig.url}/{role}?id={subject}").status == 503
        expect(page.locator("h1")).to_have_text("Not read yet")
        refused = rig.client.get(f"/api/{role}", params={"id": subject})
        assert (refused.status_code, "catching up" in refused.json()["detail"]) == (503, True)
        rig.play(TOWN, mode=Mode.RESTORE)
        rig.phase = "live"
        page.clock.fast_forward(4000)
        expect(page.locator("h1")).to_have_text(subject)
        expect(page).to_have_title(f"{subject} · firstlight")
        expect(page.locator("#timeline .point" if role == "user" else "#adopters td").first).to_be_visible()


def test_search_on_a_phone_shows_that_the_engine_is_down_and_then_recovers(page):
    page.set_viewport_size({"width": 360, "height": 640})
    with served() as rig:
        rig.play(TOWN)
        with page.expect_response("**/api/alerts/stream"):
            page.goto(f"{rig.url}/search?q=1")
        page.get_by_role("link", name="Metrics").scroll_into_view_if_needed()
        expect(page.locator(".masthead")).not_to_be_in_viewport()
    expect(page.locator("#trouble")).to_contain_text("No answer from the engine")
    expect(page.locator("#trouble")).to_be_in_viewport(ratio=1)
    expect(page.locator("#phase")).to_be_hidden()
    with served(http=urlsplit(rig.url).netloc) as rig:
        rig.play(link("new-1", "x"))
        expect(page.locator("#user-matches a")).to_have_text(["new-1"])
        expect(page.locator("#trouble")).to_be_hidden()
        expect(page.locator("#phase")).to_have_text("Live")


def test_a_changed_token_is_named(browser):
    with browser.new_context(http_credentials={"username": "", "password": "old"}) as context:
        page = context.new_page()
        with served(http_token="old") as rig, page.expect_response(lambda got: got.url.endswith("/stream") and got.ok):
            page.goto(rig.url)
        with served(http_token="new", http=urlsplit(rig.url).netloc):
            expect(page.locator("#trouble")).to_contain_text("no longer accepts your token")
            expect(page.get_by_role("link", name="Sign in again")).to_be_visible()


def test_a_refusal_is_given_in_the_engines_words(page, monkeypatch):
    with served() as rig:
        page.clock.install()
        page.goto(rig.url)
        monkeypatch.setattr("firstlight.http.query_executor.MOST_WAITING", 0)
        page.clock.fast_forward(4000)
        expect(page.locator("#trouble")).to_contain_text("refused to update this page: 0 requests are already waiting")
        expect(page.locator("#leaderboard")).to_be_visible()


@pytest.mark.parametrize("path", ["/user?id=scout", "/", "/search?q=sco", "/item?id=i62"])
def test_a_forgotten_user_leaves_the_screen_even_from_under_the_keyboard(page, path):
    with served() as rig:
        rig.play(TOWN)
        page.clock.install()
        page.goto(rig.url + path)
        page.keyboard.press("Tab")
        page.locator("main a:text-is('scout'), #discoveries a").first.focus()
        expect(page.locator("main")).to_contain_text("scout")
        rig.forget("scout")
        page.clock.fast_forward(4000)
        expect(page.locator("main")).not_to_contain_text("scout")
        expect(page.locator("#trouble")).to_be_hidden()


def test_a_wrong_address_gets_a_page_in_words(page):
    with served() as rig:
        for path, status, said in [
            ("/user", 200, "Find a user or item"),
            ("/item?id=", 200, "Find a user or item"),
            ("/user?id=nobody", 404, "No such user"),
            ("/users?page=0", 422, "query.page"),
            ("/nowhere", 404, "There is no such page"),
        ]:
            assert page.goto(rig.url + path).status == status
            expect(page.locator("main")).to_contain_text(said)
        assert page.goto(f"{rig.url}/api/user").json()["detail"].startswith("query.id")


def test_rejects_lead_to_their_reasons_and_their_file(page, site, caplog):  # noqa: F811
    caplog.set_level("INFO")
    site.send(
        [*crowd(), {"user": "<b>ann</b>", "item": "a", "timestamp": "never"}, *[{"item": "b", "timestamp": 1}] * 2]
    )
    with site.running(http=0, checkpoint_every="100ms"):
        until(lambda: len(site.rejects()) == 3)
        page.goto(next(line for line in caplog.messages if line.startswith("Serving on")).split()[-1])
        page.get_by_role("link", name="3 rejected").click()
        expect(page.locator("#rejects")).to_contain_text(str(site.state / "rejected.jsonl"))
        unreadable, _, nameless = site.rejects()
        expect(page.locator("#rejects .name")).to_have_text([nameless["reason"], unreadable["reason"]])
        expect(page.locator("#rejects td.number")).to_have_text(["2", "1"])
        expect(page.locator("#rejects")).to_contain_text(f"offset {unreadable['offset']} {unreadable['record']}")
