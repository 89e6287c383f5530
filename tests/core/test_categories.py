"""What a catalogue does to scores: peers by category, release dates, and what users are good at."""

import functools
import random

import numpy as np
import polars as pl
import pytest

import firstlight
from benchmarks.cases.categories import two_markets
from firstlight.operators.catalog.catalog import Catalog
from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Mode
from firstlight.operators.growth import planning
from firstlight.operators.settings import ScoringSettings
from firstlight.state.links.events import SECOND_NS, Subjects
from tests.core.logs import HOUR_S, START_S, table_of, tick_of, town
from tests.core.test_cluster import on_loopback, replay_on_two
from tests.core.test_growth import END_S, alerted, assert_growth, bazaar, firing, short_periods, simulated  # noqa: F401

DAY_S = 24 * HOUR_S

replay = functools.partial(firstlight.replay, ticks=10)


def entries_for_the_bazaar(seed):
    """One large category, some that are large in only some bands and periods, and release dates that cut into links."""
    rng = random.Random(seed)
    kinds = [["big"] * 7 + ["mid", "small", None], ["mid"] * 7 + ["big", "tiny", None]]
    rows = [
        (
            f"i{n}",
            rng.choice(kinds[n > 1500]),
            rng.choice([None, (START_S + (n + rng.randint(-200, 3)) * HOUR_S) * SECOND_NS]),
        )
        for n in range(2400)
    ]
    return pl.DataFrame(rows, {"item": pl.String, "category": pl.String, "released_ns": pl.Int64}, orient="row")


def facts(entries):
    columns = {"category": "category", "released": "released_ns"}
    return {name: dict(entries.select("item", column).drop_nulls().iter_rows()) for name, column in columns.items()}


@pytest.mark.parametrize("seed", range(3))
def test_growth_equals_the_twins_as_the_catalogue_changes_on_any_shards_and_after_a_restart(seed, short_periods):  # noqa: F811
    rng, events, entries = random.Random(seed), bazaar(seed), entries_for_the_bazaar(seed)
    events += [(user, item, time + 99, True) for user, item, time, _ in events[::20]]
    mixed, now = rng.sample(events, len(events)), {"now_ns": END_S * SECOND_NS}
    engine = Engine(ScoringSettings(), 1 + seed, live=True)
    for turn in range(8):
        engine.advance(tick_of(mixed[turn::8], **now))
        if turn == 1:
            engine.catalog.replace(entries_for_the_bazaar(seed + 9))
        elif turn == 3:
            engine.catalog.replace(entries[:1000])
        elif turn > 3:
            engine.catalog.update(entries[1000 + 350 * (turn - 4) :][:350])
    erased = Subjects(frozenset(["u3"]), frozenset(f"i{item}" for item in range(0, 2400, 50)))
    users = engine.advance(tick_of([], erase=erased, last=True, **now)).tables.users
    events = [row for row in events if row[0] not in erased.users and row[1] not in erased.items]
    assert_growth(users, events, **facts(entries))
    with pytest.raises(AssertionError):
        assert_growth(users, events, released=facts(entries)["released"])

    restarted = Engine(ScoringSettings(), 3 - seed, live=True, catalog=Catalog(entries))
    restarted.advance(tick_of(events, mode=Mode.RESTORE))
    assert restarted.advance(tick_of([], last=True, **now)).tables.users.equals(users)


def test_only_the_largest_categories_have_peers_of_their_own(short_periods, monkeypatch):  # noqa: F811
    monkeypatch.setattr(planning, "_MOST_STRATA", 2)
    events, entries = bazaar(0), entries_for_the_bazaar(0).drop("released_ns")
    engine = Engine(ScoringSettings(), 2, live=True, catalog=Catalog(entries))
    users = engine.advance(tick_of(events, now_ns=END_S * SECOND_NS, last=True)).tables.users
    assert_growth(users, events, category=dict.fromkeys(entries.filter(category="big")["item"], "big"))


def test_keeping_to_a_busy_category_is_no_skill_and_skill_in_a_quiet_one_shows():
    log, skilled = two_markets(seed=1, users=200)
    blind, result = replay(log), replay(log, category="category")
    assert alerted(blind) - skilled and not alerted(blind) & skilled
    assert len(alerted(result) & skilled) >= 10 and not any(user.startswith("busy") for user in alerted(result))
    good_at = result.users.filter("alerting")["good_at"].to_list()
    assert good_at.count(["quiet"]) >= 0.8 * len(good_at) and all(each in ([], ["quiet"]) for each in good_at)
    assert all("good_at" in alert for alert in firing(result))
    assert set(result.extra["picking_now"]["category"]) == {"quiet"}


def test_a_user_is_good_only_at_the_categories_where_their_picks_outgrow():
    model = {"users": 500, "steps": 4000, "items_per_step": 1, "lifetime": 120, "max_activity": 0.06}
    books, films = (firstlight.simulate(fitness_users=n, seed=n, **model).log for n in (40, 0))
    films = films.with_columns(item="film-" + pl.col("item"), category=pl.lit("films"))
    result = replay(pl.concat([books.with_columns(category=pl.lit("books")), films]), category="category")
    good_at = result.users.filter("alerting")["good_at"].explode().to_list()
    assert good_at.count("books") >= 10 and good_at.count("films") <= 2


def test_discoveries_that_are_usual_in_a_users_category_raise_no_alert():
    """All hits are among the few items of one category, which its regulars take in no set order."""
    rows, rng = town(first=None, items=4000), np.random.default_rng(0)
    hits = {f"i{number}": START_S + number * HOUR_S for number in range(62, 4000, 125)}
    rows = [row for row in rows if row[1] not in hits]
    for hit, born in hits.items():
        rows += [(f"regular-{user}", hit, born + n) for n, user in enumerate(rng.permutation(40)[:15])]
    log = table_of(rows).with_columns(category=pl.col("item").is_in(list(hits)).cast(pl.String))
    assert len(alerted(replay(log))) > 10
    result = replay(log, category="category", workers=2)
    assert not alerted(result) and "category" in result.summary["turned_down"].values()


def released(log, tmp_path, shift_s=0):
    dates = log.group_by("item").agg(released=pl.from_epoch(pl.col("timestamp").min() + shift_s))
    dates.write_parquet(tmp_path / "items.parquet")
    return tmp_path / "items.parquet"


def test_a_link_dated_before_its_items_release_earns_nothing(tmp_path):
    log, skilled, honest = simulated()
    cheats = set(honest.users.filter(~pl.col("user").is_in(skilled), pl.col("links") > 100)["user"].sort()[:10])
    moved = log.with_columns(pl.col("timestamp") - 30 * DAY_S * pl.col("user").is_in(cheats).cast(pl.Int64))
    moved = moved.filter(pl.col("timestamp") >= log["timestamp"].min())
    assert len(alerted(replay(moved)) & cheats) >= 5
    found = alerted(replay(moved, catalog=released(log, tmp_path)))
    assert not found & cheats and len(found & skilled) > 40


def test_a_release_date_settles_whether_an_item_is_new(tmp_path):
    log = table_of(town())
    assert alerted(replay(log)) == {"scout"}
    result = replay(log, catalog=released(log, tmp_path, -400 * DAY_S))
    assert not alerted(result) and result.summary["turned_down"] == {"scout": "old_items"}

    log, _, guessed = simulated()
    known = replay(log, catalog=released(log, tmp_path))
    assert known.users["graded_links"].sum() > 1.1 * guessed.users["graded_links"].sum()


def test_a_cluster_gives_what_one_process_does(tmp_path):
    log, items = simulated()[0].with_columns(kind=pl.col("item").str.tail(1).cast(pl.Int8) % 3), tmp_path / "items.csv"
    log.write_csv(tmp_path / "log.csv")
    log.filter(kind=0).select("item", category=pl.col("item").str.len_chars()).unique().write_csv(items)
    flags = "--catalog", items, "--category", "kind", "--ticks", "5", "--top", "0"
    for errors, code in replay_on_two(tmp_path / "log.csv", [*flags, *on_loopback()]):
        assert (code, [line for line in errors.splitlines() if not line.startswith("Compiling kernels")]) == (0, [])
    result = replay(tmp_path / "log.csv", tmp_path / "one", catalog=items, category="kind", ticks=5)
    assert set(result.extra["picking_now"]["category"]) == {"1", "2", "9"}
    for name in "users.jsonl", "alerts.jsonl", "picking_now.jsonl":
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "one" / name).read_text()
