import re
import shutil

import httpx
import orjson
import pytest
from click.testing import CliRunner

import firstlight
from benchmarks.clusters import on_loopback
from benchmarks.live_rig import Run
from firstlight.cli.main import cli
from tests.api.rig import AWKWARD, MARKUP
from tests.live.chats import channel
from tests.live.support import until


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


def test_a_cluster_answers_the_commands_and_sends_its_digest(kafka, log, tmp_path):
    """No checkpoint is taken meanwhile, so only the run can know."""
    topic, state = kafka.topic(), tmp_path / "state"
    kafka.send(topic, log.to_dicts())
    flags = [*on_loopback(2).flags, "--checkpoint-every", "1h", "--lately", "3000d", "--no-stdout"]
    with (
        channel("slack") as chat,
        Run(kafka.address, topic, tmp_path / "other", *flags, "--process-id", 1),
        Run(kafka.address, topic, state, *flags, "--http", 0, "--slack", chat.url, "--digest", "7d") as run,
    ):
        until(lambda: chat.shown)
        with httpx.Client(base_url=re.search(r"Serving on (\S+)", run.log)[1], trust_env=False) as client:
            served, listed = client.get("/api/user", params={"id": MARKUP}).json(), client.get("/api/picks").json()
        result, unknown = explain(MARKUP, state, "--json"), explain("00", state)
        picks = CliRunner().invoke(cli, ["picks", "--state", str(state), "--json", "--top", "20"])
        assert run.stop() == 0
    assert served["alerting"]
    assert orjson.loads(result.stdout) == served
    assert re.fullmatch(r"Error: the user '00' has no links in the run .* did you mean .*\n", unknown.stderr)
    assert list(map(orjson.loads, picks.stdout.splitlines())) == listed["items"] != []
    assert f"1. {listed['items'][0]['item']}" in chat.shown[0].text
