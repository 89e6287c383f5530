import pytest

from firstlight.stream.storage.disk import json_lines
from firstlight.stream.storage.folder import StateFolder
from tests.live.receivers import alert, deliver, delivering, hook  # noqa: F401
from tests.live.support import firstlight, rows, until

# ruff: noqa: F811

REFUSED = [alert("a"), alert("b")]


@pytest.fixture
def state(hook, tmp_path):
    """A folder in which the webhook refused two alerts. It now takes everything."""
    hook.answer = lambda _: 400
    deliver(tmp_path, REFUSED, webhook=hook.url)
    hook.answer = lambda _: 200
    return tmp_path


def set_aside(state):
    return [row["alert"] for row in rows(state / "undelivered.jsonl")]


def resend(state, *flags):
    result = firstlight("resend", "--state", state, *flags)
    return result.exit_code, result.output


def test_with_the_run_stopped_and_a_webhook_named_they_go_now(hook, state):
    assert resend(state, "--webhook", hook.url) == (0, "Sent 2 alerts again.\n")
    assert resend(state, "--webhook", hook.url) == (0, f"No alert is set aside in {state}.\n")
    deliver(state, [], webhook=hook.url)
    assert (hook.taken, set_aside(state)) == (REFUSED, [])


def test_with_no_sink_named_they_go_at_the_next_start_and_only_to_the_sink_that_refused(hook, state):
    file = state / "alerts.jsonl"
    deliver(state, [], webhook=hook.url, alerts_file=str(file))
    assert hook.taken == []
    assert resend(state)[1].startswith("The next run sends 2 alerts again")
    deliver(state, [], webhook=hook.url, alerts_file=str(file))
    assert (hook.taken, rows(file), set_aside(state)) == (REFUSED, REFUSED, [])


def test_a_run_that_is_going_sends_them(hook, state):
    with delivering(state, webhook=hook.url) as delivery:
        assert delivery.health()[0].set_aside == 2
        assert resend(state) == (0, "Sent 2 alerts again.\n")
        assert (hook.taken, delivery.health()[0].set_aside) == (REFUSED, 0)


def test_one_that_is_refused_again_stays_once_with_the_new_reason(hook, state):
    hook.answer, hook.body = lambda sent: 422 if sent["user"] == "a" else 200, b"still no"
    code, output = resend(state, "--webhook", hook.url)
    assert (code, "refused 1 alert" in output) == (1, True)
    assert rows(state / "undelivered.jsonl") == [
        {"sink": "webhook", "reason": "HTTP 422: still no", "alert": alert("a")}
    ]


def test_a_resend_that_meets_an_outage_fails_and_the_next_start_completes_it(hook, state):
    hook.answer = lambda sent: 200 if sent["user"] == "a" else 503
    with delivering(state, webhook=hook.url):
        code, output = resend(state, "--sink-timeout", 0.3)
        until(lambda: hook.taken)
    assert (code, "The request stands" in output, set_aside(state)) == (1, True, [alert("b")])
    hook.answer = lambda _: 200
    deliver(state, [], webhook=hook.url)
    assert (hook.taken, set_aside(state)) == (REFUSED, [])


def test_a_receiver_does_not_end_on_an_alert_that_has_since_resolved(hook, state):
    deliver(state, [alert("a", "resolved")], webhook=hook.url)
    assert resend(state, "--webhook", hook.url)[0] == 0
    assert [each["id"] for each in hook.taken] == ["a-resolved", "a-firing", "b-firing", "a-resolved"]


def test_alerts_that_have_left_the_outbox_are_sent_from_the_file(hook, tmp_path):
    with StateFolder(tmp_path):
        kept = [{"sink": "webhook", "reason": "HTTP 401", "alert": each} for each in REFUSED]
        (tmp_path / "undelivered.jsonl").write_bytes(json_lines(kept))
    assert resend(tmp_path, "--webhook", hook.url)[0] == 0
    assert hook.taken == REFUSED


@pytest.mark.parametrize("line", [b"[]", b'{"sink": "webhook"}', b'{"sink": "../x", "alert": {"id": "1"}}', b"junk"])
def test_a_file_that_was_edited_badly_is_named(state, line):
    (state / "undelivered.jsonl").write_bytes(line + b"\n")
    code, output = resend(state)
    assert (code, "undelivered.jsonl" in output) == (1, True)


def test_a_folder_that_holds_no_state_is_refused(tmp_path):
    assert "is not a state folder" in resend(tmp_path / "typo")[1]
    assert not (tmp_path / "typo").exists()
