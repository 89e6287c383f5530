"""The real process: signals, kills, the lock and a full disk."""

import signal
import subprocess
from pathlib import Path

import orjson
import pytest

from benchmarks.cases.kills import trial, with_repeats
from benchmarks.live_rig import LIVE, Run
from benchmarks.logs import Shape, generate
from firstlight.state.errors import FirstlightError
from firstlight.stream.storage.manifest import read_manifest
from tests.live.support import crowd, event, feat, firstlight, replayed, until


def test_kills_and_a_broker_restart_change_no_score_and_repeat_no_alert(real_kafka, tmp_path):
    log = with_repeats(generate(Shape(40_000, 2000, 10_000), planted=10))
    figures = list(trial(real_kafka.broker, log, tmp_path, sizes=[1, 2, 2]))
    assert len(figures) == 9
    assert [figure for figure in figures if figure.missed] == []


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_checkpoints_and_exits_with_0(site, how):
    site.send(crowd() + feat("seer"))
    flags = ["--checkpoint-every", "1h", "--out", site.out]
    with Run(site.kafka.address, site.topic, site.state, *flags, stdout=subprocess.PIPE) as engine:
        engine.wait_for(LIVE)
        second = firstlight("run", "--brokers", site.kafka.address, "--topic", site.topic, "--state", site.state)
        assert second.exit_code == 1
        assert "another firstlight process is using" in second.output
        assert read_manifest(site.state).events == 0
        assert engine.stop(how) == 0, engine.log
        with engine.process.stdout as printed:
            assert [orjson.loads(line)["user"] for line in printed] == ["seer"]
    assert read_manifest(site.state).events == len(crowd()) + 15
    assert site.scores() == replayed(crowd() + feat("seer"))


def test_a_restart_after_a_kill_reads_no_record_twice(site):
    site.send([event(user, "a") for user in "123"])
    with Run(site.kafka.address, site.topic, site.state, "--checkpoint-every", "50ms") as engine:
        engine.wait_for(LIVE)
        until(lambda: read_manifest(site.state).events == 3)
    site.send([event("4", "a")])
    with site.running() as status:
        assert status.accepted == 1
    assert [user for user, *_ in site.stored()] == list("1234")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("file", ["segments/0000000001.arrow.partial", "manifest.json.partial"])
def test_a_full_disk_is_a_clear_error_and_loses_nothing(site, file):
    with pytest.raises(FirstlightError, match=r"cannot write .*No space left on device"), site.running() as status:
        until(lambda: status.checkpoints.count)
        (site.state / file).symlink_to("/dev/full")
        site.send(crowd() + feat("seer"))
        status.ended.result(60)
    assert site.run()["events"] == len(crowd()) + 15
    assert site.scores() == replayed(crowd() + feat("seer"))
    assert site.story() == [("seer", "firing")]


def test_a_damaged_segment_is_a_clear_error_and_no_score(site):
    site.send(crowd() + feat("seer"))
    site.run()
    (site.out / "users.jsonl").unlink()
    segment = max((site.state / "segments").iterdir())
    content = bytearray(segment.read_bytes())
    content[len(content) // 2] ^= 1
    segment.write_bytes(content)
    with pytest.raises(FirstlightError, match=f"{segment.name} is damaged"):
        site.run()
    assert site.story() == [("seer", "firing")]
    assert not (site.out / "users.jsonl").exists()
