"""The whole feature through `replay` and `run`."""

import signal
import time
from pathlib import Path

import orjson
import polars as pl
import pytest

import firstlight
from benchmarks.live_rig import LIVE, Run, fill
from firstlight.config.settings import read_config
from firstlight.stream.storage.snapshot import Snapshot
from tests.perceptive import naive
from tests.perceptive.driver import Driver


def expected(simulated):
    shares = naive.perceptibility(simulated.log.rows(), simulated.awards.rows(), simulated.log["timestamp"].max(), 0.3)
    return {user: share for user, (share, _) in shares.items()}


def perceptive(alerts):
    return [alert for alert in alerts if alert["kind"] == "perceptive"]


def test_a_replay_counts_all_ratings_and_gives_the_same_alerts_on_any_number_of_workers(simulated, tmp_path):
    log, awards = simulated.write(tmp_path)
    one = firstlight.replay(log, awards=awards, ticks=20)
    assert dict(one.users.select("user", "perceptibility").rows()) == expected(simulated)
    assert one.summary["perceptive"]["model"]["trusted"]

    shuffled = simulated.log.sample(fraction=1, shuffle=True, seed=0)
    two = firstlight.replay(shuffled, awards=awards, ticks=20, workers=2, min_rating=4)
    assert perceptive(two.alert_records) == perceptive(one.alert_records) != []
    assert two.extra["likely_winners"].equals(one.extra["likely_winners"])


def test_cutting_the_log_leaves_earlier_alerts_alone(simulated, tmp_path):
    log, awards = simulated.write(tmp_path)
    whole = firstlight.replay(log, awards=awards, every="100d")
    cut = firstlight.replay(simulated.log.head(60_000), awards=awards, every="100d")
    last_tick = cut.summary["ticks"]
    earlier = [[each for each in perceptive(run.alert_records) if each["tick"] < last_tick] for run in (whole, cut)]
    assert earlier[0] == earlier[1] != []


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("movielens", "userId,movieId,rating,timestamp", "{user},7,5.0,110000000{day}"),
        ("netflix", "item,user,rating,date", "7,{user},5,2005-01-0{day}"),
        ("amazon", "user_id,parent_asin,rating,timestamp", "{user},7,5.0,158861585507{day}"),
    ],
)
def test_the_ready_settings_read_their_data_set(name, header, row, tmp_path):
    (tmp_path / "log.csv").write_text("\n".join([header, *(row.format(user=f"u{day}", day=day) for day in (1, 8, 9))]))
    (tmp_path / "awards.csv").write_text("item\n7\n")
    settings = read_config(Path(__file__).parents[2] / "configs" / f"{name}.toml")
    users = firstlight.replay(tmp_path / "log.csv", awards=tmp_path / "awards.csv", **settings).users
    assert dict(users.select("user", "perceptibility").rows()) == {"u1": 1, "u8": 0, "u9": 0}


def test_a_kill_and_restart_keeps_perceptibility_and_the_model(kafka, simulated, tmp_path):
    events, awards, state, sent = kafka.topic(4), kafka.topic(1), tmp_path / "state", tmp_path / "sent.jsonl"
    kafka.send(awards, simulated.awards.to_dicts())
    fill(kafka.address, events, simulated.log.head(70_000), partitions=4)  # the mock keeps only 5 MiB of each
    flags = "--awards-topic", awards, "--alerts-file", sent, "--checkpoint-every", "200ms"

    with Run(kafka.address, events, state, *flags) as run:
        run.wait_for(LIVE)
        deadline = time.monotonic() + 120
        while not saved_rounds(state):
            assert time.monotonic() < deadline, run.log
            time.sleep(0.05)
        fill(kafka.address, events, simulated.log.slice(70_000), partitions=4)
        assert run.stop(signal.SIGKILL) == -signal.SIGKILL
    rounds = saved_rounds(state)

    with Run(kafka.address, events, state, *flags, "--stop-at-end", "--out", tmp_path / "out") as run:
        assert run.wait() == 0, run.log
    assert "rebuilt" not in run.log
    users = pl.read_ndjson(tmp_path / "out" / "users.jsonl", infer_schema_length=None)
    assert dict(users.select("user", "perceptibility").rows()) == expected(simulated)
    model = orjson.loads((tmp_path / "out" / "summary.json").read_bytes())["perceptive"]["model"]
    assert model["trusted"]
    assert model["lessons"] > rounds > 0  # a model made afresh would have had one
    alerts = pl.DataFrame(perceptive(map(orjson.loads, sent.read_bytes().splitlines())), ["id", "user", "status"])
    assert alerts["id"].is_unique().all()
    assert alerts.select((pl.col("status").rle_id() == pl.int_range(pl.len())).over("user").all()).item()


def saved_rounds(state):
    model = Snapshot(state).models().get("perceptive")
    return model and Driver(model).status()["model"]["lessons"]
