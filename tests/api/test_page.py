import re
import signal
import subprocess
import time

import httpx
from click.testing import CliRunner
from playwright.sync_api import expect

import firstlight
from benchmarks.harness import FIRSTLIGHT
from firstlight.cli.main import cli
from firstlight.queries import features
from firstlight.state.perceptive.behaviour import FEATURES
from firstlight.stream.storage.snapshot import Snapshot
from tests.api.rig import AWKWARD, MARKUP, link, served


def test_an_alert_appears_without_a_reload_and_leads_to_its_evidence(page, log):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with served() as rig:
        page.clock.install()
        with page.expect_response("**/api/alerts/stream"):
            page.goto(rig.url)
        expect(page.locator("#alerts")).to_contain_text("None yet")
        page.evaluate("window.notReloaded = true")

        rig.play(log, last=True)
        alert = page.locator("#alerts li", has_text=MARKUP[:15])
        expect(alert).to_contain_text("Discoverer")
        expect(page.locator("#leaderboard tr", has_text=MARKUP[:15])).to_contain_text("Alerting")
        assert page.evaluate("window.notReloaded")
        assert page.locator("main img, main b, main i").count() == 0

        alert.get_by_role("link").click()
        account = rig.get("/api/user", id=MARKUP)
        assert page.locator("h1").text_content() == MARKUP
        expect(page.locator("#summary")).to_contain_text(f"surprisal of {account['surprisal']:.1f}")
        expect(page.locator("#timeline .point").first).to_be_visible()
        found = [each["item"] for each in account["evidence"]["items"]]
        assert page.locator("#discoveries a").all_text_contents() == found

        rig.play(link(MARKUP, "<script>alert(2)</script>"))
        page.clock.fast_forward(6000)
        page.locator("#picks a", has_text="<script>alert(2)</script>").click()
        assert page.locator("h1").text_content() == "<script>alert(2)</script>"
        expect(page.locator("#adopters a")).to_have_attribute("title", MARKUP)
        assert page.locator("main img, main b, main i, main script").count() == 0
        assert all(url.startswith(rig.url) for url in requests)


def test_search_and_the_leaderboard_lead_to_users_on_a_narrow_screen(page, busy):
    page.set_viewport_size({"width": 360, "height": 800})
    for path in ("/engine", "/alerts", "/rising", "/perceptive", "/users", "/"):
        assert page.goto(busy.url + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#leaderboard td a").first.click()
    page.wait_for_url("**/user?id=*")
    assert page.locator("h1").text_content() == busy.get("/api/users", order="alerting")["users"][0]["user"]
    for user in (AWKWARD[1], AWKWARD[-1]):
        page.get_by_role("searchbox").fill(user[:100])
        page.keyboard.press("Enter")
        page.wait_for_url("**/search?q=*")
        page.locator("main table a").first.click()
        page.wait_for_url("**/user?id=*")
        assert page.locator("h1").text_content() == user
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_with_a_token_the_page_stays_live_and_shows_trouble(browser):
    with (
        served(http_token="open-sesame") as rig,
        browser.new_context(http_credentials={"username": "", "password": "open-sesame"}) as context,
    ):
        page = context.new_page()
        with page.expect_response(lambda response: response.url.endswith("/stream") and response.ok):
            page.goto(rig.url)
        rig.problems.append("the broker <b>is gone</b>")
        expect(page.locator("#problems")).to_have_text("Not ready: the broker <b>is gone</b>.")
        rig.sinks.append({"name": "webhook", "waiting": 1200, "set_aside": 3, "problem": "it is stuck"})
        expect(page.locator("#sinks .red")).to_have_text("webhook: 1,200 waiting, 3 set aside")


def test_each_perceptive_feature_is_explained(page, busy):
    assert features.MEANINGS.keys() == set(FEATURES)
    page.goto(f"{busy.url}/user?id=007")
    expect(page.locator(".features div", has_text="beta_reputation")).to_contain_text("side with the majority")
    assert len(set(page.locator(".features dd").all_inner_texts())) == page.locator(".features dt").count() > 10


def test_the_live_demo_plays_with_metrics_until_it_is_stopped(page):
    with subprocess.Popen([FIRSTLIGHT, "demo", "--live", "--http", "0"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(word for word in demo.stdout.readline().split() if word.startswith("http://127.0.0.1:"))
            deadline = time.monotonic() + 240
            while (status := httpx.get(f"{url}/api/status", trust_env=False).json())["links"] < 500:
                assert time.monotonic() < deadline
                time.sleep(0.1)
            assert status["feed"]["events_per_second"] > 0
            assert status["rising"] is not None
            page.goto(f"{url}/engine")
            expect(page.locator("#throughput .js-line")).to_have_count(1)
            page.get_by_role("link", name="Metrics").click()
            assert float(re.search(r"^firstlight_links (\S+)", page.inner_text("body"), re.MULTILINE)[1]) >= 500
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0


def test_the_page_shows_the_alerts_that_forgetting_leaves(log, tmp_path):
    state = tmp_path / "state"
    firstlight.replay(log, state=state)
    assert CliRunner().invoke(cli, ["forget", "--user", "007", "--state", str(state)]).exit_code == 0
    sent = Snapshot(state).alerts()
    # So resolves a forecast whose item has lost its trigger since.
    lost = {"id": "0", "kind": "rising_item", "item": "x", "gained": None, "rose": None}
    sent.append({name: sent[-1][name] for name in ("status", "timestamp", "episode", "tick")} | lost)
    with served(sent) as rig:
        shown, discoverers = (rig.client.get(path).raise_for_status().text for path in ("/", "/?kind=discoverer"))
    # The notice that resolves the erased user's alert is for the sinks alone, since it holds the id.
    assert (sent[-2]["user"], sent[-2]["reason"]) == ("007", "forgotten")
    assert shown.count("Resolved: no longer stands") == 1
    assert "id=007" not in shown + discoverers
    assert discoverers.count(">Discoverer</span>") == len(AWKWARD) - 1
