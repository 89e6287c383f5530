import re
import shutil

import httpx
import orjson
import pytest
from click.testing import CliRunner

import firstlight
from benchmarks.live_rig import LIVE, Run
from firstlight.cli.main import cli
from tests.api.rig import AWKWARD, MARKUP


def explain(user, state, *flags):
    return CliRunner().invoke(cli, ["explain", "--state", str(state), *flags, "--", user])


@pytest.fixture(scope="module")
def kept(log, features, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    awards = shutil.copy(features["awards"], folder)
    return folder / "state", firstlight.replay(log, state=folder / "state", **features | {"awards": awards})


def test_the_account_is_the_replays(kept):
    state, replayed = kept
    account = orjson.loads(explain(MARKUP, state, "--json").stdout)
    row = replayed.users.filter(user=MARKUP).row(0, named=True)
    for name in [*replayed.users.columns[:8], "perceptibility", "dfa"]:
        assert account[name] == pytest.approx(row[name])
    assert account["alerts"] == [alert for alert in replayed.alert_records[::-1] if alert.get("user") == MARKUP]

    text = explain(MARKUP, state).stdout
    assert text.startswith(f"{MARKUP}: alerting")
    assert f"surprisal of {row['surprisal']:.1f}" in text.replace("\n", " ")
    assert all(found["item"] in text for found in account["evidence"]["items"])


def test_an_id_cannot_drive_the_terminal_and_missing_awards_are_named(kept):
    state, _ = kept
    awards = (state.parent / "awards.csv").rename(state.parent / "moved.csv")
    result = explain(AWKWARD[4], state)
    assert result.stdout.startswith(r"two\nlines\x1b[31m: alerting")
    assert "give --awards" in result.stderr
    assert "perceptibility" not in result.stdout
    assert "perceptibility" in explain(AWKWARD[4], state, "--awards", str(awards)).stdout
    awards.rename(state.parent / "awards.csv")


def test_an_unknown_user_or_folder_is_one_line(kept, tmp_path):
    unknown, nowhere = explain("00", kept[0]), explain("007", tmp_path)
    assert (unknown.exit_code, nowhere.exit_code) == (1, 1)
    assert re.fullmatch(r"Error: the user '00' has no links .* did you mean .*\n", unknown.stderr)
    assert "not a state folder" in nowhere.stderr


def test_beside_a_running_engine_it_says_what_the_api_does(kafka, log, tmp_path):
    topic = kafka.topic()
    kafka.send(topic, log.to_dicts())
    flags = ["--http", 0, "--checkpoint-every", "2s", "--no-stdout"]
    with Run(kafka.address, topic, tmp_path, *flags) as run:
        run.wait_for(LIVE)
        url = re.search(r"Serving on (\S+)", run.log)[1]
        served = httpx.get(f"{url}/api/user", params={"id": MARKUP}, trust_env=False).json()
        result = explain(MARKUP, tmp_path, "--json")
        assert httpx.get(url, trust_env=False).status_code == 200
        assert run.stop() == 0
    account = orjson.loads(result.stdout)
    assert served["alerting"]
    for name in ("links", "discoveries", "surprisal", "alerting", "evidence", "alerts"):
        assert account[name] == served[name]
