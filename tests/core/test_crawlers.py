"""Accounts that link much and never discover must not make ordinary users look skilled."""

import numpy as np
import pytest

import firstlight
from tests.core.logs import HOUR_S, START_S, table_of
from tests.core.test_growth import alerted

ITEMS = 6000


def even_town(users=60, takers=5):
    """Equally busy users take items at random. One in 50 is a hit, which `scout` takes first."""
    rng, rows = np.random.default_rng(0), []
    for number in range(ITEMS):
        born, is_hit = START_S + number * HOUR_S, number % 50 == 25
        names = [f"u{user}" for user in rng.choice(users, 30 if is_hit else rng.integers(1, takers), replace=False)]
        rows += [(user, f"i{number}", born + 60 * place) for place, user in enumerate(["scout"] * is_hit + names)]
    return rows


def pages(accounts, links=80_000):
    """Of items that nobody else takes."""
    return [(f"bot-{n % accounts}", f"page-{n}", START_S + n * ITEMS * HOUR_S // links) for n in range(links)]


def ever_alerted(result):
    return {alert["user"] for alert in result.alert_records}


def test_one_crawler_raises_no_alert_on_surprisal_for_ordinary_users():
    log = table_of(even_town() + pages(1))
    assert len(alerted(firstlight.replay(log, ticks=10, rule="adjusted"))) > 20
    one, two = (firstlight.replay(log, ticks=10, workers=workers) for workers in (1, 2))
    assert ever_alerted(one) == {"scout"} and one.alert_records == two.alert_records
    assert list(one.summary["turned_down"].values()).count("crawlers") > 20


def test_slow_crawlers_whose_every_link_is_a_sitting_do_not_raise_everyone_on_growth():
    log = table_of(even_town() + pages(10))
    one, two = (firstlight.replay(log, ticks=10, workers=workers) for workers in (1, 2))
    assert (one.users["growth_evidence"] > one.summary["growth_threshold"]).sum() == 61
    assert "scout" in alerted(one) and len(ever_alerted(one)) <= 2 and one.alert_records == two.alert_records


def test_a_crowd_of_one_time_visitors_to_a_hit_raises_no_alert_for_ordinary_users():
    crowd = [(f"visitor-{n}", "i25", START_S + 26 * HOUR_S + n * ITEMS * HOUR_S // 80_000) for n in range(80_000)]
    log, settings = table_of(even_town(users=400, takers=9) + crowd), {"ticks": 20, "popular_fraction": 0.03}
    assert len(ever_alerted(firstlight.replay(log, rule="adjusted", **settings))) > 1
    one, two = (firstlight.replay(log, workers=workers, **settings) for workers in (1, 2))
    assert ever_alerted(one) == {"scout"} and one.alert_records == two.alert_records


@pytest.mark.parametrize("others", ["regular-{turn}", "visitor-{run}-{n}"])
def test_everyone_else_is_not_taken_for_crawlers_beside_a_few_who_make_all_the_discoveries(others):
    rows = []
    for number in range(ITEMS):
        takers = [f"scout-{n}" for n in range(5)] if number % 125 == 60 else []
        takers += [others.format(run=number // 4, n=n, turn=(number + n) % 100) for n in range(10)]
        rows += [(user, f"i{number}", START_S + number * HOUR_S + 60 * place) for place, user in enumerate(takers)]
    assert alerted(firstlight.replay(table_of(rows), ticks=10)) == {f"scout-{n}" for n in range(5)}


@pytest.mark.parametrize("accounts", [1, 10])
def test_a_user_whom_crawlers_flatter_is_told_so_until_they_are_forgotten(accounts):
    detector = firstlight.Detector()
    detector.add_table(table_of(even_town() + pages(accounts)))
    user = detector.top_users(2)[1]["user"]
    assert detector.user(user)["verdict"] == "turned down, usual once crawlers are left out"
    assert "visitors. Those made 80,000 of all" in detector.user(user)["reason"]
    detector.forget(users=[f"bot-{number}" for number in range(accounts)])
    assert detector.user(user)["verdict"] == "within chance"
