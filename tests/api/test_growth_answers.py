"""Growth evidence as people meet it: in the API, `Detector`, `explain`, the page and the replay's printout."""

import re
import time

import numpy as np
import polars as pl
import pytest
import schemathesis
from bytewax.testing import run_main
from click.testing import CliRunner
from playwright.sync_api import expect

import firstlight
from firstlight import Detector, FirstlightError
from firstlight.cli.leader_printing import print_leaders
from firstlight.cli.main import cli
from firstlight.embedding.scorer import Scorer
from firstlight.jobs import live_demo
from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode
from firstlight.operators.growth import planning
from firstlight.operators.settings import ScoringSettings
from firstlight.queries import verdicts
from firstlight.queries.views import Views
from firstlight.state.growth import grid
from firstlight.stream.live.stopping import Stop
from tests.api.rig import served
from tests.api.test_api import same_rows
from tests.api.test_openapi import CHECKS
from tests.api.test_operator import flow_of
from tests.core.logs import table_of, tick_of, town
from tests.core.test_growth import catalogue

GROWTH = ["user", "growth_evidence", "graded_links", "outgrowth"]


@pytest.fixture(scope="module")
def market():
    """Skilled users, and a seller whose puppets inflate its items."""
    log = firstlight.simulate(users=500, fitness_users=50, steps=2500, max_activity=0.08, seed=7).log
    moments = np.linspace(*np.quantile(log["timestamp"], [0.2, 0.9]), 12).astype(int).tolist()
    rows = [("seller", f"own-{n}", moment) for n, moment in enumerate(moments)]
    rows += [(f"puppet-{n}-{k}", f"own-{n}", moments[n] + 60 * (k + 1)) for n in range(12) for k in range(120)]
    return pl.concat([log, table_of(rows)]).sort("timestamp").with_columns(rating=5)


@pytest.fixture(scope="module")
def kept(market, tmp_path_factory):
    state = tmp_path_factory.mktemp("market") / "state"
    return state, firstlight.replay(market, state=state, ticks=1)


@pytest.fixture(scope="module")
def rig(market):
    with served(workers=2) as rig:
        rig.last = rig.play(market, last=True)
        yield rig


@pytest.fixture(scope="module")
def grower(kept):
    """Alerts, and has no discovery."""
    return kept[1].users.filter("alerting", discoveries=0).sort("growth_evidence")["user"][-1]


def said(capsys):
    return " ".join(capsys.readouterr().out.split())


def test_users_are_listed_by_either_evidence_or_alerting_first(rig, kept, grower):
    users, summary = kept[1].users, kept[1].summary
    same_rows(rig.get("/api/users", limit=30)["users"], users.head(30))
    by_growth = users.filter(pl.col("graded_links") > 0).sort("growth_evidence", "user", descending=[True, False])
    for limit in (1, 30, 1000):
        same_rows(rig.get("/api/users", order="growth", limit=limit)["users"], by_growth.head(limit), GROWTH)
    listed = rig.get("/api/users", order="alerting", limit=summary["alerting"] + 5)
    assert [row["alerting"] for row in listed["users"]] == [True] * summary["alerting"] + [False] * 5
    assert {row["user"]: row["basis"] for row in listed["users"]}[grower] == "growth"
    assert listed["users"][summary["alerting"]]["user"] == "seller"
    assert listed["growth_threshold"] == rig.get("/api/status")["growth_threshold"] == summary["growth_threshold"] > 3


def test_a_users_answer_has_the_evidence_of_their_alert_and_fits_the_description(rig, grower):
    description = schemathesis.openapi.from_url(f"{rig.url}/openapi.json")
    user = description["/api/user"]["GET"].Case(query={"id": grower}).call_and_validate(checks=CHECKS).json()
    assert user["evidence"]["growth"] == user["alerts"][-1]["evidence"]["growth"]
    assert (user["verdict"], user["basis"], len(user["evidence"]["growth"]["best"])) == ("alerting", "growth", 10)
    shapes = rig.get("/openapi.json")["components"]["schemas"]
    assert user.keys() <= shapes["User"]["properties"].keys()
    assert user["evidence"]["growth"]["best"][0].keys() == set(shapes["GradedLink"]["required"])


def test_a_detector_gives_what_the_api_does(rig, market, grower):
    detector = Detector()
    detector.add_table(market)
    assert detector.user(grower)["evidence"] == rig.get("/api/user", id=grower)["evidence"]
    assert detector.top_users(5, "growth") == rig.get("/api/users", order="growth", limit=5)["users"]
    with pytest.raises(FirstlightError, match="surprisal, growth, alerting"):
        detector.top_users(5, "best")


@pytest.fixture
def long_passes(monkeypatch):
    for module in grid, planning:
        monkeypatch.setattr(module, "PERIOD_LINKS", 4000)


@pytest.mark.parametrize("wait", [Detector.flush, lambda detector: [detector.status() for _ in range(60)]])
def test_a_detector_finishes_grading_with_no_more_events(market, long_passes, wait):
    detector = Detector(max_wait=None, batch_size=400)
    detector.add_table(market[:-800])
    for row in market[-800:].iter_rows():  # the second batch comes in the middle of the pass that the first began
        detector.add(*row)
    wait(detector)
    answered = detector.top_users(50, "growth")
    same_rows(answered, detector.users().sort("growth_evidence", descending=True).head(50), GROWTH)


def test_the_operator_finishes_grading_before_its_flow_ends(market, long_passes, monkeypatch):
    grading, advance = [], Scorer.advance

    def noted(scorer, *arguments, **options):
        grading.append((outcome := advance(scorer, *arguments, **options)).grading)
        return outcome

    monkeypatch.setattr(Scorer, "advance", noted)
    monkeypatch.setattr(planning, "_LINKS_PER_CHANGE", 0)
    run_main(flow_of(market.to_dicts())[0])
    assert any(grading) and not grading[-1]


def test_the_live_demo_finishes_grading_after_its_last_event(market, long_passes, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    engine, feed = Engine(ScoringSettings(), live=True), live_demo.DemoFeed(market, 1, Stop())
    dues = iter([len(market) - 400])
    monkeypatch.setattr(feed, "_due", lambda: next(dues, len(market)))
    grading = [engine.advance(feed.next_tick()).grading for _ in range(30)]
    assert grading[2] and not grading[-1]


def test_an_early_adopter_may_have_no_link_within_the_window():
    detector = Detector(window="30d")
    detector.add_table(table_of([("gone", "x", 1_600_000_000), ("here", "x", 1_700_000_000)]))
    first, second = detector.item("x")["early_adopters"]
    assert (first["user"], first["surprisal"], first["growth_evidence"], first["alerting"]) == ("gone", 0, 0, False)
    assert "last 30d count" in verdicts.case_for(detector.user(second["user"]))[-1]


@pytest.mark.parametrize("rule", ["combined", "adjusted", "paper"])
def test_the_words_are_true_under_each_rule_and_while_alerts_are_held(rule):
    engine = Engine(ScoringSettings(rule=rule), live=True)
    views = Views(engine)
    views.record(engine.advance(tick_of(town(), mode=Mode.REHEARSE)))
    assert views.user("scout", 0)["verdict"] == "passes, not yet announced"
    views.record(engine.advance(tick_of(town()[-1:])))
    user = views.user("scout", 0)
    case = " ".join(verdicts.case_for(user))
    assert user["verdict"] == "alerting"
    assert ("growth evidence" in case) == ("growth" in user["evidence"]) == (rule == "combined")
    assert (user["growth_threshold"] is None) == (views.top_users(5, "growth")["users"] == []) == (rule != "combined")
    assert len(user["conditions"]) == {"combined": 5, "adjusted": 3, "paper": 1}[rule]
    assert views.top_users(1, "alerting")["users"][0]["user"] == "scout"


def test_a_user_who_passes_and_is_turned_down_is_told_why(rig, capsys):
    seller = rig.get("/api/user", id="seller")
    assert seller["growth_evidence"] > seller["growth_threshold"]
    assert seller["verdict"] == "turned down, followers look like puppets"
    assert seller["reason"].startswith("Of 100 who followed them on their best items, 100 do little else")

    log, middle_s = catalogue()
    later, detector = log.filter(pl.col("timestamp") >= middle_s), Detector()
    detector.add_table(later)
    assert detector.user("regular")["verdict"] == "turned down, discoveries on old items"
    assert re.search(
        r"Of their \d+ discoveries, \d+ are on items that may be older", detector.user("regular")["reason"]
    )
    print_leaders(firstlight.replay(later, ticks=1), 3)
    assert re.search(
        r"^Nobody is alerting.* closest: .* regular [\d.() ]+ turned down, discoveries on old", said(capsys)
    )


def test_strong_evidence_from_too_few_sittings_is_named(market):
    seventh = pl.col("timestamp").head(7).max()  # too late for a discovery
    hits = market.filter(~pl.col("item").str.starts_with("own")).group_by("item").agg(seventh, pl.len())
    hits = hits.filter(pl.col("timestamp") > market["timestamp"].quantile(0.1)).top_k(4, by=["len", "item"])
    detector = Detector()
    detector.add_table(pl.concat([market, hits.select(pl.lit("rare").alias("user"), "item", "timestamp", rating=5)]))
    user = detector.user("rare")
    assert user["growth_evidence"] > user["growth_threshold"]
    assert user["verdict"] == "too few sittings to judge"
    assert user["reason"].startswith("Their graded links come from 4 sittings, and an alert takes 5.")


def test_the_printout_leads_with_the_alerting_users_and_both_kinds_of_evidence(kept, grower, capsys):
    result = kept[1]
    count, row = result.summary["alerting"], result.users.filter(user=grower).row(0, named=True)
    print_leaders(result, count + 1)
    text = said(capsys)
    assert text.startswith(f"Users alerting: {count} ({len(result.users.filter(basis='growth'))} on growth evidence")
    figures = "{user} {links} {growth_evidence:.1f} {outgrowth:.2f} 0 0.0".format(**row)
    assert f"{figures} alerting on growth" in text
    assert text.rindex("alerting on") < text.index("seller") < text.index("turned down, followers look like puppets")


def test_explain_names_the_basis_the_links_and_a_refusal(kept, rig, grower):
    def explain(user):
        return " ".join(CliRunner().invoke(cli, ["explain", user, "--state", str(kept[0])]).stdout.split())

    text, user = explain(grower), rig.get("/api/user", id=grower)
    assert text.startswith(f"{grower}: alerting on growth")
    assert (
        f"these met Growth evidence is {user['growth_evidence']:.1f}, and an alert takes {user['growth_threshold']:.1f}"
        in text
    )
    for link in user["evidence"]["growth"]["best"] + user["evidence"]["growth"]["worst"]:
        assert re.search(rf"{link['item']} {link['place']}\w\w {link['growth']} {link['usual_growth']:.1f}", text)
    assert explain("seller").startswith("seller: turned down, followers look like puppets")


def test_the_page_leads_from_the_leaderboard_to_the_links_that_counted(page, rig):
    page.set_viewport_size({"width": 360, "height": 800})
    rig.held = 1200
    page.goto(rig.url)
    expect(page.locator("#totals")).to_contain_text("1,200 events held")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    leaders = rig.get("/api/users", order="alerting")["users"]
    name = next(row["user"] for row in leaders if row["alerting"] and not row["discoveries"])
    page.locator("#leaderboard").get_by_text("See all").click()
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("#summary .badge")).to_have_text("Alerting on growth")
    case = rig.get("/api/user", id=name)["evidence"]["growth"]
    for card, links in ("#best", case["best"]), ("#misses", case["worst"]):
        rows = [row.split() for row in page.locator(f"{card} tbody tr").all_inner_texts()]
        shown = [(item, int(place[:-2]), int(growth), usual) for item, place, growth, usual in rows]
        assert shown == [(x["item"], x["place"], x["growth"], f"{x['usual_growth']:.1f}") for x in links] != []
    expect(page.locator("#misses")).to_contain_text(f"of {case['misses']} that grew less")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
