import subprocess
import sys

import pytest
from click.testing import CliRunner

from firstlight.cli.main import cli
from tests.formats.support import T
from tests.live.broker import kafka  # noqa: F401


def check(*arguments):
    result = CliRunner().invoke(cli, ["check", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


def test_shows_the_mapping_the_first_events_and_the_rejects(saved, tmp_path):
    log = saved(f"userId;movieId;rating;ts\n007;[red]\x1b;4,5;{T}847\n;x;1;{T}000\n")
    code, output = check(log, "--awards", saved("item\nx\n", "awards.csv"))
    assert code == 0
    assert "user = userId, item = movieId, time = ts (Unix time in ms), rating = rating" in output
    assert r"007 [red]\x1b 2023-11-14T22:13:20.847Z 4.5" in output
    assert f"Events: 1. Rejected: 1. 1, first at {log}:3: no user" in output
    assert "awards.csv: 1." in output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["awards.csv", "log"]


def test_reads_past_the_start_only_if_asked(saved, tmp_path):
    for name in "ab":
        saved("user,item,ts\n" + f"u,i,{T}\n" * 20, name)
    assert "Events: 20." in check(tmp_path)[1]
    assert "Events: 40." in check(tmp_path, "--whole")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["absent.csv"], "no such file"), (["--early-count", "0"], "--early-count"), (["--topic", "t"], "--brokers")],
)
def test_fails_with_the_cause(arguments, message):
    code, output = check(*arguments)
    assert code == 1
    assert message in output


def test_reaches_a_topic(kafka):  # noqa: F811
    topic = kafka.topic(1)
    source = ["--brokers", kafka.address, "--topic", topic]
    assert "no records yet" in check(*source)[1]
    kafka.send(topic, [b"junk"])
    assert check(*source)[0] == 1
    kafka.send(topic, [None, {"user": {"id": 42}, "sku": "x", "created_at": "2024-03-15T03:14:22.847Z"}])
    code, output = check(*source)
    assert code == 0
    assert "42 x 2024-03-15T03:14:22.847Z Events: 1. Rejected: 1. 1, first at record 1: not valid JSON" in output


def test_an_id_that_the_terminal_cannot_show_is_spelled_out(saved):
    command = [sys.executable, "-c", "from firstlight.cli.main import main; main()", "check"]
    log = saved(f"user,item,ts\nzo\xeb,x,{T}\n")
    done = subprocess.run([*command, log], env={"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True)
    assert rb"zo\xeb" in done.stdout
