"""`firstlight replay`, as a command and from Python."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import firstlight
from benchmarks.harness import FIRSTLIGHT
from firstlight.cli.main import cli
from firstlight.operators.units import from_rfc3339
from firstlight.output.folder import write_output
from firstlight.stream.replay.cuts import Cuts
from firstlight.stream.runtime.settings import TickSettings
from tests.core.logs import START_S, table_of, town

TOWN = table_of(town())


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TOWN.write_csv("log.csv")


def replay(*words, env=None):
    return CliRunner().invoke(cli, ["replay", "--out", "out", *words], env=env, catch_exceptions=False)


def summary():
    return json.loads(Path("out/summary.json").read_text())


def test_the_command_writes_what_python_returns():
    ran, result = replay("log.csv"), firstlight.replay("log.csv")
    assert "scout" in ran.stdout and "Users alerting: 1" in ran.stdout
    assert {name: value for name, value in summary().items() if name != "files"} == json.loads(
        json.dumps(result.summary)
    )
    assert pl.read_ndjson("out/users.jsonl", schema=result.users.schema).equals(result.users)
    assert result.users["surprisal"].is_sorted(descending=True)
    assert list(map(json.loads, Path("out/alerts.jsonl").read_text().splitlines())) == result.alert_records
    fired, *picks = result.alerts.select("kind", "status", "user", "item").rows()
    assert fired == ("discoverer", "firing", "scout", None)
    later = TOWN.filter(pl.col("timestamp") > from_rfc3339(result.alert_records[0]["timestamp"]) // 10**9, user="scout")
    assert picks == [("pick", "firing", "scout", item) for item in later["item"]] != []


def test_every_kind_of_source_gives_the_same():
    TOWN.write_ndjson("log.jsonl")
    TOWN.write_parquet("log.parquet")
    expected = firstlight.replay("log.csv")
    for source in ("log.jsonl", Path("log.parquet"), TOWN, TOWN.to_pandas(), TOWN.to_arrow(), TOWN.reverse()):
        result = firstlight.replay(source)
        assert result.users.equals(expected.users)
        assert result.alert_records == expected.alert_records


def test_when_nobody_alerts_it_says_who_came_closest():
    table_of(town(first=None)).write_csv("quiet.csv")
    ran = replay("quiet.csv")
    assert "Nobody is alerting" in ran.stdout
    assert pl.read_ndjson("out/users.jsonl")["user"][0] in ran.stdout


def test_ids_reach_the_terminal_as_text():
    table_of(town(first="[red]\x1b[2J:smile:")).write_csv("odd.csv")
    assert "[red]\\x1b[2J:smile:" in replay("odd.csv").stdout


def test_unusable_records_are_kept_and_counted():
    with Path("log.csv").open("a") as file:
        file.write(f",i1,{START_S}\nu1,,{START_S}\nu1,i1,soon\n")
    assert "Rejected records: 3" in replay("log.csv").stdout
    rejected = pl.read_ndjson("out/rejected.jsonl")
    assert rejected["line"].to_list() == [len(TOWN) + 2, len(TOWN) + 3, len(TOWN) + 4]
    assert rejected["reason"].n_unique() == summary()["rejected"] == 3
    assert summary()["events"] == len(TOWN)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("absent.csv", "absent.csv"),
        ("empty.csv", "empty"),
        ("", "name a log"),
        ("log.csv --user who", "who"),
        ("log.csv --min-rating 4", "--rating"),
        ("log.csv --min-rating nan", "--min-rating"),
        ("log.csv --early-count 0", "--early-count"),
        ("log.csv --popular-fraction lots", "--popular-fraction"),
        ("log.csv --rule mine", "--rule"),
        ("log.csv --every often", "--every"),
        ("log.csv --every 1d --ticks 5", "not both"),
        ("log.csv --since 2030-01-01", "--since"),
        ("log.csv --until yesterday", "--until"),
        ("log.csv --config absent.toml", "absent.toml"),
        ("log.csv --config typo.toml", "did you mean early_count"),
        ("log.csv --config table.toml", "top of the file"),
        ("log.csv --ignore-user \udcff", "UTF-8"),
        ("log.csv --out log.csv/out", "is a file"),
        ("log.csv --addresses 127.0.0.1:2101,worker.invalid:2101 --process-id 2", "--process-id"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(words, named):
    Path("empty.csv").touch()
    Path("typo.toml").write_text("early_cuont = 3")
    Path("table.toml").write_text("[scoring]\nearly_count = 3")
    ran = replay(*words.split())
    assert ran.exit_code != 0
    assert named in ran.stderr and ran.stderr.count("\n") == 1
    assert not Path("out").exists()


def test_flags_override_the_environment_which_overrides_the_file():
    Path("all.toml").write_text("early_count = 2\nticks = 3\nseed = 4\nsince = 2001-02-03\ngroup = 'for run'\n")
    replay("log.csv", "--config", "all.toml", "--seed", "6", env={"FIRSTLIGHT_TICKS": "5", "FIRSTLIGHT_SEED": "5"})
    used = summary()["settings"]
    assert (used["early_count"], used["ticks"], used["seed"], used["since"]) == (2, 5, 6, "2001-02-03")


# Growth evidence learns from the events before `since` which items are old, so there it is more than a filter.
@pytest.mark.parametrize(("rule", "since"), [("adjusted", 1_600_560_000), ("combined", START_S)])
def test_filters_equal_leaving_the_rows_out(rule, since):
    rated = TOWN.with_columns(rating=pl.int_range(pl.len()) % 5 + 0.1)
    filters = {"min_rating": 1.1, "rule": rule, "since": str(since), "until": "2020-11-20T02:00+02:00"}
    filtered = firstlight.replay(rated, **filters, ignore_user=["u1", 42], ignore_item="i562", workers=2)
    kept = rated.filter(
        pl.col("rating") > 1,
        pl.col("timestamp").is_between(since, 1_605_830_400, closed="left"),
        pl.col("user") != "u1",
        pl.col("item") != "i562",
    )
    scores = pl.exclude("alerting", "basis")
    assert filtered.users.select(scores).equals(firstlight.replay(kept, rule=rule).users.select(scores))


def test_a_failed_write_leaves_the_earlier_output_whole():
    replay("log.csv")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    other = firstlight.replay(TOWN.head(500))
    for out in ("out", "new/out"):
        with pytest.raises(OSError, match="No space"):
            write_output(other, Path(out), more={"report.html": lambda _: Path("/dev/full").write_text("x")})
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    assert sorted(os.listdir()) == ["log.csv", "out"]  # noqa: PTH208


def test_a_new_output_replaces_only_its_own_files():
    replay("log.csv")
    Path("out/users.csv").write_text("mine")
    replay("log.csv", "--users-format", "parquet")
    assert not Path("out/users.jsonl").exists()
    assert pl.read_parquet("out/users.parquet")["user"][0] == "scout"
    assert "not from an earlier run" in replay("log.csv", "--users-format", "csv").stderr
    assert Path("out/users.csv").read_text() == "mine"


@pytest.mark.parametrize("events", [1000, 3_000_000])
def test_ticks_are_equal_shares(events):
    times = np.random.default_rng(0).exponential(1e15, events).astype(np.int64)
    cuts = Cuts(TickSettings())
    for chunk in np.array_split(times, 7):
        cuts.see(chunk)
    sizes = np.bincount(np.searchsorted(cuts.times_ns(), times))
    assert sizes == pytest.approx([events / 100] * 100, rel=0.05)


def test_intervals_without_events_get_no_tick():
    cuts = Cuts(TickSettings(every="1s"))
    cuts.see(np.array([-5, 10**9, 10**9 + 1, 10**18 + 5]))
    assert cuts.times_ns().tolist() == [0, 10**9, 2 * 10**9, 10**18 + 5]


def test_a_terminal_shows_progress():
    ours, theirs = pty.openpty()
    command = [FIRSTLIGHT, "replay", "log.csv", "--out", "out"]
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal ends on Linux
            while chunk := os.read(ours, 4096):
                shown += chunk
    assert b"Scoring" in shown


def test_ctrl_c_ends_a_wait_for_standard_input():
    command = [FIRSTLIGHT, "replay", "-", "--out", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(Path("log.csv").read_bytes())  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
        assert process.stderr.read().endswith(b"Aborted!\n")
    assert not Path("out").exists()


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from firstlight.cli.main import cli; cli(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "replay" in loaded
    assert not {"numpy", "numba", "polars", "pyarrow", "bytewax", "river", "confluent_kafka", "fastapi"} & set(loaded)
