from statistics import fmean

import numpy as np
import orjson
import polars as pl
import pytest
from click.testing import CliRunner

from benchmarks.cases.growth_model import mean_row
from firstlight import FirstlightError, backtest, replay, simulate
from firstlight.cli.main import cli
from tests.backtest.logs import skilled_log, table, without_skill

QUICK = {"shuffles": 0, "ticks": 4}


def answers(tested):
    return {name: verdict["answer"] for name, verdict in tested.verdicts.items()}


@pytest.mark.parametrize("seed", range(5))
def test_the_verdict_finds_discoverers_in_the_growth_model_and_none_in_its_shuffles(seed):
    log = simulate(users=2000, steps=2000, seed=seed).log
    assert answers(backtest(log, **QUICK))["discoverers"] == "yes"
    shuffle = without_skill(log, seed, block=100 if seed % 2 else None)
    assert answers(backtest(shuffle, **QUICK))["discoverers"] == "no evidence"


def test_discoverers_peak_at_an_intermediate_number_of_skilled_users():
    few, some, many = (mean_row(5, fitness_users=count) for count in (50, 400, 2000))
    assert some["discoverers"] > 1.5 * max(few["discoverers"], many["discoverers"])
    assert some["Surprisal"] >= 0.9
    assert some["HITS"] < 0.3


def test_skill_shows_in_every_section(tested):
    found = tested.findings
    assert answers(tested)["picks"] == "yes"
    assert not [name for name, section in found.items() if isinstance(section, dict) and "missing" in section]
    assert found["zipf"]["surprisal"][0] > found["zipf"]["bootstrap"]["high"][0]
    growth = {row["ranking"]: row["ratio"] for row in found["rankings"]["rows"]}
    assert growth["Surprisal"]["low"] > max(1, growth["Degree"]["value"])
    combined, adjusted, paper = found["false_alerts"]["rows"]
    assert combined["real"] > adjusted["real"] + sum(combined["plain"] + combined["timing_kept"])
    assert adjusted["real"] > sum(adjusted["plain"] + adjusted["timing_kept"])
    assert sum(paper["plain"]) > sum(adjusted["plain"])


def test_the_sections_agree_with_the_replay(tested):
    found, summary = tested.findings, tested.replay.summary
    assert sum(found["over_time"]["discoveries"]) == summary["discoveries"]
    assert found["over_time"]["alerting"][-1] == summary["alerting"]
    assert sum(point["users"] for point in found["surprisal_by_degree"]["points"]) == (
        tested.replay.users["discoveries"].gt(0).sum()
    )
    leader = found["leading_user"]
    finds = [link for link in leader["links"] if link["place"] and link["degree"] > leader["cutoff"]]
    assert (len(leader["links"]), len(finds)) == (leader["user"]["links"], leader["user"]["discoveries"])
    wider = replay(skilled_log(), early_count=10, ticks=1).summary["discoverers"]
    assert {row["value"]: row["discoverers"] for row in found["stability"]["early_count"]}[10] == wider


def test_picks_are_of_users_who_were_discoverers_before():
    # The prophet has every discovery of the last twentieth, so is a discoverer at the end and at no time before.
    log = without_skill(skilled_log(), 0).unique(["user", "item"], keep="first", maintain_order=True)
    late = log["timestamp"].quantile(0.96)
    is_hit = (pl.len().over("item") > 25) & pl.col("item").is_first_distinct() & (pl.col("timestamp") > late)
    planted = log.with_columns(user=pl.when(is_hit).then(pl.lit("prophet")).otherwise("user"))
    before, after = (backtest(each, horizon="1h", popular_fraction=0.1, **QUICK).findings for each in (log, planted))
    assert after["leaders"][0]["user"] == "prophet"
    assert after["leaders"][0]["discoverer"]
    assert after["picks"]["discoverers"]["users"] == before["picks"]["discoverers"]["users"]


def test_growth_is_set_beside_others_at_the_same_place():
    # Stars come first on items that gain 9 more links, and others on items that gain 3.
    rows = []
    for item in range(3000):
        first, size = ("star", 10 + (item < 600)) if item % 30 < 1 else (f"u{item % 499}", 4)
        rows += [
            (first, f"i{item}", 100 * item),
            *((f"v{(item + k) % 997}", f"i{item}", 100 * item + k) for k in range(1, size)),
        ]
    growth = backtest(
        table(*rows), time_unit="s", horizon="50s", early_count=1, popular_fraction=0.05, **QUICK
    ).findings["picks"]
    assert growth["discoverers"]["others_gained"] == pytest.approx(3, abs=0.01)
    assert growth["discoverers"]["gained"] == pytest.approx(9)
    assert growth["discoverers"]["ratio"]["value"] == pytest.approx(3, abs=0.01)


def test_a_blind_bot_is_called_early_and_not_choosy():
    rng = np.random.default_rng(0)
    rows = [
        (f"u{rng.integers(5000)}" if place else "bot", f"i{item}", 1_700_000_000 + 10 * item + 300 * place)
        for item in range(2000)
        for place in range(20 if item % 120 else 60)
    ]
    assert "only be early more often" in backtest(table(*rows), **QUICK).verdicts["discoverers"]["reason"]


def test_users_who_come_one_at_a_time_get_no_verdict():
    log = skilled_log().with_columns(user=pl.format("sitting-{}", pl.int_range(pl.len()) // 150))
    verdict = backtest(log, **QUICK).verdicts["discoverers"]
    assert verdict["answer"] == "cannot tell"
    assert "active at once" in verdict["reason"]


def test_findings_do_not_depend_on_row_order_or_workers(tested):
    again = backtest(skilled_log().sample(fraction=1, shuffle=True, seed=0), shuffles=2, ticks=20, workers=2)
    assert again.findings | {"summary": None} == tested.findings | {"summary": None}


@pytest.mark.parametrize("links", [1, 3, 150, 1000, 5000])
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


def test_filters_apply_to_every_rerun():
    log = skilled_log().head(20_000)
    rated = log.with_columns(rating=np.arange(len(log)) % 5 + 1)
    filtered = backtest(rated, min_rating=2, ignore_user=["user-1"], **QUICK).findings
    plain = backtest(rated.filter(pl.col("rating") >= 2, pl.col("user") != "user-1"), **QUICK).findings
    assert all(filtered[name] == plain[name] for name in ("population", "stability", "zipf"))


@pytest.mark.parametrize("setting", [{"window": "40d"}, {"retain": "20d"}, {"since": "2024-03-01"}])
def test_reruns_alert_as_a_replay_does_when_links_are_let_go(setting, tested):
    found = backtest(skilled_log(), rule="paper", shuffles=1, ticks=5, **setting).findings
    for row in found["false_alerts"]["rows"][:2]:
        alerts = replay(skilled_log(), rule=row["rule"], ticks=5, **setting).alerts
        assert row["real"] == alerts.filter(kind="discoverer")["user"].n_unique()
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


def test_the_demo_shows_true_alerts_and_picks_and_ends_with_the_report(tmp_path):
    result = CliRunner().invoke(cli, ["demo", "--out", str(tmp_path)])
    assert result.output.endswith(f"Report: {tmp_path / 'report.html'}\n")
    alerts = pl.read_ndjson(tmp_path / "alerts.jsonl", schema={"kind": pl.String, "user": pl.String})
    skilled = set(pl.read_csv(tmp_path / "log-types.csv").filter("fitness_driven")["user"])
    alerted = set(alerts.filter(kind="discoverer")["user"])
    assert len(alerted & skilled) >= 5
    assert fmean(user in skilled for user in alerted) >= 0.9
    assert f"{len(alerted)} users raised a discoverer alert, and {len(alerted & skilled)} of them" in result.output
    assert len(alerts.filter(kind="pick")) > 0
    records = map(orjson.loads, (tmp_path / "alerts.jsonl").read_bytes().splitlines())
    first = next(alert for alert in records if alert["kind"] == "discoverer")
    assert "{user} {basis} {links} {growth_evidence:.1f}".format(**first) in " ".join(result.output.split())
