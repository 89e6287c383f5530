"""Why a user is, or is not, alerting."""

import pytest
from playwright.sync_api import expect

from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode
from firstlight.operators.settings import ScoringSettings
from firstlight.queries.conditions import opens
from firstlight.queries.views import Views
from tests.api.rig import rated, served
from tests.core.logs import HOUR_S, START_S, tick_of, town

TOWN = town(hit_every=400)
TOWN_DEGREE = dict(rated(TOWN)["item"].value_counts().iter_rows())


def late(count):
    """Links that water down the scout's five discoveries."""
    crowded = sorted({item for _, item, _ in TOWN if TOWN_DEGREE[item] in (5, 6, 7)})
    return [("scout", item, START_S + int(item[1:]) * HOUR_S + 3000) for item in crowded[:count]]


def misses(count):
    return [("scout", f"own-{number}", START_S + number * HOUR_S) for number in range(count)]


@pytest.mark.parametrize("rule", ["combined", "adjusted", "paper"])
def test_all_of_a_basis_are_met_exactly_when_a_first_judgement_alerts(rule):
    verdicts = set()
    for more in [[], *map(late, (20, 40, 60, 90, 140, 400)), *map(misses, (30, 300))]:
        engine = Engine(ScoringSettings(rule=rule), live=True)
        views = Views(engine)
        views.record(engine.advance(tick_of(TOWN + more)))
        for user in views.top_users(5, "alerting")["users"]:
            assert opens(user["conditions"]) == user["alerting"] == (user["reason"] is None)
            assert user["alerting"] or any(not x["met"] and x["says"] in user["reason"] for x in user["conditions"])
            verdicts.add(user["verdict"])
    assert verdicts >= {"alerting", "within chance"}


def test_the_page_names_the_condition_that_fails_and_says_when_an_alert_is_held_open(page):
    with served(rule="adjusted") as rig:
        assert rig.play(rated(TOWN)).totals.alerting == 1
        for count in range(5, 400, 5):
            rig.play(rated(late(count)), refresh=True)
            if rig.get("/api/user", id="scout")["held_open"]:
                break
        page.goto(rig.url)
        row = page.locator("#leaderboard tr", has_text="scout")
        expect(row.locator(".badge")).to_have_text("Alerting, held open")
        expect(row).to_contain_text(
            f"stays open until their surprisal falls to {rig.get('/api/status')['threshold']:.1f}"
        )

    with served(rule="adjusted") as rig:  # the same links, by one who never stood higher
        rig.play(rated(TOWN + late(count)))
        scout = rig.get("/api/user", id="scout")
        [failed] = [each for each in scout["conditions"] if not each["met"]]
        assert failed["value"] == scout["adjusted_surprisal"] <= failed["opens_at"]
        page.goto(rig.url)
        expect(row.locator(".badge")).to_have_text("Discoverer, below the bar")
        row.get_by_role("link").click()
        said = f"active is {failed['value']:.1f}, and an alert takes more than {failed['opens_at']:.1f}."
        expect(page.locator("#reason")).to_contain_text(said)
        expect(page.locator("#conditions .badge")).to_have_text(["Met", "Not met", "Met"])


@pytest.mark.parametrize("mode", [Mode.RESTORE, Mode.HOLD])
def test_while_catching_up_nobody_is_said_to_have_failed(page, mode):
    with served() as rig:
        rig.phase = "holding"
        rig.play(rated(TOWN), mode=mode)
        assert rig.get("/api/user", id="scout")["verdict"] == "passes, not yet announced"
        assert rig.get("/api/user", id="u1")["verdict"] == "not judged yet"
        page.goto(rig.url)
        expect(page.locator("#leaderboard tbody tr").first).to_contain_text("Passes, not yet announced")
