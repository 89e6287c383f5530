"""The list of what alerting users are picking now."""

import functools
import math

import numpy as np
import orjson
import polars as pl
import pytest
from click.testing import CliRunner

import firstlight
from firstlight.cli.main import cli
from firstlight.operators.engine.graph import Engine
from firstlight.operators.picking.now import picking_now
from firstlight.operators.picking.ranking import SCHEMA
from firstlight.operators.settings import ScoringSettings
from firstlight.operators.units import rfc3339
from firstlight.state.links.events import SECOND_NS, Subjects
from tests import naive, naive_growth
from tests.core.logs import HOUR_S, table_of, tick_of, town
from tests.core.test_growth import simulated


def listed(result):
    return result.extra["picking_now"]


@functools.cache
def scouted():
    """The scout alerts, and then takes eight fresh items within a day."""
    rows = town()
    return rows + [("scout", f"fresh-{n}", rows[-1][2] + n) for n in range(8)]


def test_the_list_is_the_twins():
    log, _, result = simulated()
    links = [(user, item, time * SECOND_NS) for user, item, time in log.iter_rows()]
    outgrowth = dict(result.users.filter("alerting").select("user", "outgrowth").iter_rows())
    expected = naive_growth.picking_now(links, outgrowth, max(link[2] for link in links))
    table, adopters = listed(result), naive.score(links).adopters
    assert table.schema == SCHEMA and table["rank"].to_list() == list(range(1, len(expected) + 1))
    assert dict(table.select("item", "score").iter_rows()) == pytest.approx(expected, rel=1e-5) and len(expected) > 100
    assert table["score"].is_sorted(descending=True)
    for row in table.iter_rows(named=True):
        own = adopters[row["item"]]
        assert (row["degree"], row["first_link"]) == (len(own), rfc3339(own[0][0]))
        for picker in row["pickers"]:
            time_ns, user = own[picker["place"] - 1]
            assert (picker["user"], picker["timestamp"], picker["outgrowth"]) == (
                user,
                rfc3339(time_ns),
                outgrowth[user],
            )
        assert any(f" by {picker['user']}, {picker['place']}" in row["reason"] for picker in row["pickers"])


def test_it_is_the_same_between_ticks_and_at_the_end_on_any_shards():
    rows = simulated()[0].rows()
    tables = []
    for shards in 1, 3:
        engine = Engine(ScoringSettings(), shards, live=True)
        tables.append(
            engine.advance(tick_of(rows[::-1] if shards > 1 else rows, last=True)).tables.extra["picking_now"]
        )
        tables.append(picking_now(engine).table)
    assert len(tables[0]) > 100 and all(table.equals(tables[0]) for table in tables)


def test_its_top_outgrows_the_rest_of_it():
    log = simulated()[0]
    cut_s = int(log["timestamp"].quantile(0.8))
    table = listed(firstlight.replay(log, until=str(cut_s), ticks=10))
    gained = dict(log.filter(pl.col("timestamp") >= cut_s)["item"].value_counts().iter_rows())
    gains = [gained.get(item, 0) for item in table["item"]]
    assert np.mean(gains[:20]) > 3 * np.mean(gains[20:])


@pytest.mark.parametrize("rule", ["combined", "adjusted"])
@pytest.mark.parametrize("picks_per_day", [0, 2])
def test_it_is_complete_whatever_the_cap_on_pick_alerts(rule, picks_per_day):
    result = firstlight.replay(table_of(scouted()), rule=rule, picks_per_day=picks_per_day, ticks=10)
    assert listed(result)["item"].to_list() == [f"fresh-{n}" for n in reversed(range(8))]
    assert listed(result)["reason"][1] == "Picked 1 second ago by scout, 1st on it. It has 1 link in 1 second."


def test_lately_sets_how_far_back_it_looks():
    rows = scouted()
    log = table_of([*rows, ("u1", "i0", rows[-1][2] + 30 * HOUR_S)])
    assert [len(listed(firstlight.replay(log, lately=lately, ticks=10))) for lately in (None, "1d", "2d")] == [0, 0, 8]


def test_an_item_that_is_old_or_has_gone_quiet_is_left_out():
    rows, end_s = town(), town()[-1][2] + HOUR_S
    rows += [("scout", "quiet", end_s - 1200), ("scout", "going", end_s - 1200), ("u1", "going", end_s)]
    log = table_of([*rows, ("u1", "old", end_s - 50 * HOUR_S), ("scout", "old", end_s)])
    usual, asked = (firstlight.replay(log, lately=lately, ticks=10) for lately in (None, "1h"))
    assert (listed(usual)["item"].to_list(), usual.summary["picking_now"]["quiet"]) == (["going"], 1)
    assert listed(asked)["item"].to_list() == ["going", "quiet"]


def test_erased_users_and_items_leave_it():
    engine = Engine(ScoringSettings(), live=True)
    now = {"now_ns": engine.advance(tick_of(scouted())).now_ns}
    engine.advance(tick_of([], erase=Subjects(items=frozenset(["fresh-7"])), **now))
    assert picking_now(engine).table["item"].to_list() == [f"fresh-{n}" for n in reversed(range(7))]
    engine.advance(tick_of([], erase=Subjects(users=frozenset(["scout"])), **now))
    assert picking_now(engine).table.equals(pl.DataFrame(schema=SCHEMA))


def test_an_open_forecast_scales_the_score():
    log, _, plain = simulated()
    result = firstlight.replay(log, every="2d", rising=True, horizon="7d")
    both = listed(result).join(listed(plain), on="item").join(result.forecasts, on="item", how="left", suffix="_made")
    assert 20 < both["forecast"].count() < len(both) == len(listed(plain))
    for row in both.iter_rows(named=True):
        assert row["forecast"] in (None, pytest.approx(row["probability"]))
        assert row["score"] == pytest.approx(row["score_right"] * math.sqrt((row["forecast"] or 0.1) / 0.1), rel=1e-4)


def test_the_command_prints_and_writes_what_the_replay_did(tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(cli, line.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    table_of(scouted()).write_csv("log.csv")
    (tmp_path / "items.csv").write_text('item,name,category\nfresh-7,"=1+1",toys\nfresh-6,\x1b[2JKite,games\n')
    printed = run("replay log.csv --catalog items.csv --out out --state state").stdout
    assert printed.startswith("Picking now: 8 young items") and "\\x1b[2JKite" in printed and "\x1b" not in printed
    assert printed.startswith(run("picks --state state").stdout)
    assert run("picks --state state --json").stdout == (tmp_path / "out/picking_now.jsonl").read_text()
    assert orjson.loads(run("picks --state state --json --category games").stdout)["rank"] == 2

    run("picks --state state --csv picks.csv --top 3")
    sheet = pl.read_csv("picks.csv")
    assert (
        sheet.select("item", "name", "pickers", "picks").row(0) == ("fresh-7", "'=1+1", "scout", 1) and len(sheet) == 3
    )
    assert run("picks --state state --csv - --top 3").stdout_bytes == (tmp_path / "picks.csv").read_bytes()
    assert "did you mean 'toys'" in run("picks --state state --category TOYS").stderr
    assert "--lately must be a duration" in run("picks --state state --lately soon").stderr

    (tmp_path / "items.csv").rename("moved.csv")
    assert "is not at hand" in run("picks --state state").stderr
    assert "Kite" in run("picks --state state --catalog moved.csv").stdout
