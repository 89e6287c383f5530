from datetime import datetime, timedelta

import numpy as np
import orjson
import polars as pl
import pytest
from click.testing import CliRunner

from benchmarks.cases.growth_model import mean_row
from firstlight import FirstlightError, backtest, replay, simulate
from firstlight.cli.main import cli
from tests.backtest.logs import baskets, skilled_log, table, without_skill

QUICK = {"shuffles": 0, "ticks": 4}


def answers(tested):
    return {name: verdict["answer"] for name, verdict in tested.verdicts.items()}


@pytest.mark.parametrize("seed", range(2))
def test_the_verdicts_find_skill_in_the_growth_model_and_none_in_its_shuffles(seed):
    log = simulate(fitness_users=400, seed=seed).log
    tested = backtest(log, shuffles=0, ticks=10)
    assert answers(tested).items() >= {"discoverers": "yes", "picks": "yes"}.items()
    ratio = {row["ranking"]: row["ratio"] for row in tested.findings["rankings"]["rows"]}
    assert ratio["Growth evidence"]["low"] > max(1, ratio["Degree"]["low"])
    assert tested.findings["picking_now"]["listed"]["ratio"]["low"] > 2
    shuffle = without_skill(log, seed, block=100 if seed % 2 else None)
    found = answers(backtest(shuffle, **QUICK))
    assert (found["discoverers"], found["picks"]) == ("no evidence", "cannot tell")


def test_discoverers_peak_at_an_intermediate_number_of_skilled_users():
    few, some, many = (mean_row(5, fitness_users=count) for count in (50, 400, 2000))
    assert some["discoverers"] > 1.5 * max(few["discoverers"], many["discoverers"])
    assert some["Surprisal"] >= 0.9
    assert some["HITS"] < 0.3


def test_skill_shows_in_every_section(tested):
    found = tested.findings
    assert not [name for name, section in found.items() if isinstance(section, dict) and "missing" in section]
    assert found["zipf"]["surprisal"][0] > found["zipf"]["bootstrap"]["high"][0]
    by_growth, by_surprisal, paper = found["false_alerts"]["rows"]
    assert by_growth["real"] + by_surprisal["real"] == found["sent"]["users"] > 5 * found["false_alerts"]["false"]
    by_paper = replay(skilled_log(), rule="paper", ticks=20).alerts.filter(kind="discoverer")
    assert paper["real"] == by_paper["user"].n_unique()
    assert sum(paper["plain"] + paper["timing_kept"] + paper["sittings_kept"]) > found["false_alerts"]["false"]


def test_the_sections_agree_with_the_replay(tested):
    found, summary = tested.findings, tested.replay.summary
    assert sum(found["over_time"]["discoveries"]) == summary["discoveries"]
    assert found["over_time"]["alerting"][-1] >= summary["alerting"]
    assert sum(found["over_time"]["picks"]) == found["sent"]["picks"] == len(tested.replay.alerts.filter(kind="pick"))
    assert sum(point["users"] for point in found["surprisal_by_degree"]["points"]) == (
        tested.replay.users["discoveries"].gt(0).sum()
    )
    leader = found["leading_user"]
    finds = [link for link in leader["links"] if link["place"] and link["degree"] > leader["cutoff"]]
    assert (len(leader["links"]), len(finds)) == (leader["user"]["links"], leader["user"]["discoveries"])
    wider = replay(skilled_log(), early_count=10, ticks=1).summary["discoverers"]
    assert {row["value"]: row["discoverers"] for row in found["stability"]["early_count"]}[10] == wider


def test_the_picks_that_were_sent_are_judged_once_each(tested):
    found, picks = tested.findings, tested.replay.alerts.filter(kind="pick")
    matured = datetime.fromisoformat(found["last"]) - timedelta(seconds=found["horizon_s"])
    sent, trending = found["picks"]["sent"], found["picks"]["trending"]
    assert sent["named"] == trending["named"] == picks.filter(pl.col("timestamp") <= matured)["item"].n_unique()
    assert f"{sent['hits']:,} grew into their peers' top tenth" in found["headline"]


@pytest.mark.parametrize(("settings", "why"), [({"picks_per_day": 0}, "--picks-per-day"), ({"ticks": 1}, "afterwards")])
def test_a_run_that_sends_no_pick_gets_no_yes_for_picks(settings, why):
    tested = backtest(skilled_log(), **QUICK | settings)
    verdicts = tested.verdicts
    assert (verdicts["discoverers"]["answer"], verdicts["picks"]["answer"]) == ("yes", "cannot tell")
    assert why in verdicts["picks"]["reason"]
    assert "would have sent no picks" in tested.report()


def test_the_list_that_is_graded_is_the_one_that_the_log_so_far_gives(monkeypatch):
    log, studies = skilled_log(), []
    monkeypatch.setattr("firstlight.backtesting.stages.findings_of", lambda study, *_: studies.append(study) or {})
    settings = {"every": "10d", "horizon": "3d"}
    backtest(log, **settings)
    past = studies[0].past_lists[-3]
    backtest(log.filter(pl.col("timestamp") <= past.time_ns // 10**9 + 10 * 86_400), **settings)
    assert past.items
    assert studies[1].past_lists[-2] == past


def test_a_catalogue_names_the_items_in_the_report(tmp_path):
    log = skilled_log()
    log.select("item").unique().with_columns(name="Name of " + pl.col("item")).write_csv(tmp_path / "items.csv")
    tested = backtest(log, catalog=tmp_path / "items.csv", shuffles=0, ticks=10)
    items = [tested.findings["picks"]["best"][0]["item"], tested.findings["leading_user"]["links"][0]["item"]]
    assert all(f"Name of {item}" in tested.report() for item in items)
    assert tested.findings["summary"]["settings"]["catalog"] == "items.csv"


def test_a_user_whose_alert_is_brief_is_in_the_alerts_over_time():
    tested = backtest(without_skill(skilled_log(), 1), rule="paper", shuffles=0, ticks=300)
    changes = tested.replay.alerts.filter(kind="discoverer")
    period = pl.Series(map(datetime.fromisoformat, tested.findings["over_time"]["until"])).search_sorted(
        changes["timestamp"].dt.cast_time_unit("us"), "left"
    )
    changed = changes.with_columns(period=period).group_by("period").agg(pl.col("user").n_unique())
    alerting = tested.findings["over_time"]["alerting"]
    assert len(changed) > 3
    assert all(alerting[period] >= users for period, users in changed.iter_rows())


def test_baskets_that_share_their_luck_are_not_skill_and_do_not_hide_it():
    lucky, skilled = (backtest(baskets(0, count), horizon="1d", **QUICK).findings for count in (0, 8))
    assert lucky["skill"]["p_value"] > 0.05
    assert lucky["verdicts"]["discoverers"]["answer"] == "no evidence"
    assert skilled["skill"]["p_value"] < 0.01


def test_a_blind_bot_is_no_discoverer():
    rng = np.random.default_rng(0)
    rows = [
        (f"u{rng.integers(5000)}" if place else "bot", f"i{item}", 1_700_000_000 + 3600 * item + 300 * place)
        for item in range(2000)
        for place in range(20 if rng.random() > 0.008 else 60)
    ]
    tested = backtest(table(*rows), rule="paper", **QUICK)
    assert "bot" in tested.replay.alerts["user"]
    assert answers(tested)["discoverers"] != "yes"


def test_users_who_come_one_at_a_time_get_no_verdict():
    log = (
        baskets(0)
        .filter(~pl.col("user").str.starts_with("fan"))
        .with_columns(user=pl.format("shift-{}", pl.int_range(pl.len()) // 900))
    )
    fans = baskets(0).filter(pl.col("user").str.starts_with("fan"))
    verdict = backtest(pl.concat([log, fans]), horizon="1d", early_count=1, **QUICK).verdicts["discoverers"]
    assert verdict["answer"] == "cannot tell"
    assert "active at once" in verdict["reason"]


def test_findings_do_not_depend_on_row_order_or_workers(tested):
    again = backtest(skilled_log().sample(fraction=1, shuffle=True, seed=0), ticks=20, workers=2)
    assert again.findings | {"summary": None} == tested.findings | {"summary": None}


@pytest.mark.parametrize("links", [3, 150, 5000])
def test_a_short_log_gets_sentences_and_the_rest_of_the_report(links):
    tested = backtest(skilled_log().head(links), shuffles=1, ticks=4)
    assert "Grading needs 200 forecasts" in tested.report()
    assert answers(tested)["forecasts"] == "cannot tell"


def test_a_log_of_one_moment_is_still_reported():
    tested = backtest(skilled_log().head(20_000).with_columns(timestamp=1_700_000_000), shuffles=1)
    assert answers(tested)["picks"] == answers(tested)["forecasts"] == "cannot tell"
    assert "Surprisal against chance" in tested.report()


def test_a_log_with_no_links_names_the_settings():
    with pytest.raises(FirstlightError, match="--min-rating"):
        backtest(table(("a", "x", 1_700_000_000)).with_columns(rating=1), min_rating=4)


def test_a_cluster_is_refused_before_any_process_waits_for_another():
    with pytest.raises(FirstlightError, match="leave out --addresses"):
        backtest(skilled_log(), addresses="127.0.0.1:2101,127.0.0.1:2102", process_id=1)


def test_filters_apply_to_every_rerun():
    log = skilled_log().head(20_000)
    rated = log.with_columns(rating=np.arange(len(log)) % 5 + 1)
    filtered = backtest(rated, min_rating=2, ignore_user=["user-1"], **QUICK).findings
    plain = backtest(rated.filter(pl.col("rating") >= 2, pl.col("user") != "user-1"), **QUICK).findings
    assert all(filtered[name] == plain[name] for name in ("population", "stability", "zipf"))


@pytest.mark.parametrize("setting", [{"window": "40d"}, {"retain": "20d"}, {"since": "2024-03-01"}])
def test_reruns_alert_as_a_replay_does_when_links_are_let_go(setting, tested):
    found = backtest(skilled_log(), rule="paper", shuffles=1, ticks=5, **setting).findings
    alerted = replay(skilled_log(), ticks=5, **setting).alerts.filter(kind="discoverer")["user"].n_unique()
    assert found["false_alerts"]["real"] == alerted
    assert sum(found["over_time"]["discoveries"]) == found["summary"]["discoveries"]
    if "since" not in setting:
        assert all(found[name] == tested.findings[name] for name in ("population", "stability", "zipf"))


def test_withdrawn_links_are_in_no_test():
    log = skilled_log().head(20_000).with_columns(event_type=pl.lit("like"))
    withdrawn = log[::7].with_columns(pl.col("timestamp") + 60, event_type=pl.lit("unlike"))
    found = backtest(pl.concat([log, withdrawn]), shuffles=1, ticks=4).findings
    plain = backtest(log.join(withdrawn, ["user", "item"], how="anti"), **QUICK).findings
    assert all(found[name] == plain[name] for name in ("population", "stability", "zipf"))


def test_the_command_writes_the_replays_files_and_its_own(tmp_path):
    skilled_log().head(20_000).write_csv(tmp_path / "log.csv")
    arguments = [
        "backtest",
        str(tmp_path / "log.csv"),
        "--out",
        str(tmp_path / "out"),
        "--horizon",
        "2d",
        "--ticks",
        "4",
    ]
    result = CliRunner().invoke(cli, arguments)
    assert result.output.endswith(f"Report: {tmp_path / 'out' / 'report.html'}\n")
    assert {"report.html", "forecasts.jsonl", "users.jsonl"} < {path.name for path in (tmp_path / "out").iterdir()}
    found = orjson.loads((tmp_path / "out" / "backtest.json").read_bytes())
    assert (found["log"], found["horizon_s"], found["horizon_chosen"]) == ("log.csv", 2 * 86_400, False)
