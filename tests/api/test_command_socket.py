"""The socket on which a run answers `explain` and `picks`."""

import socket
import stat

import pytest

from firstlight.jobs.asking import answer_of_run
from firstlight.queries.command_socket import NAME, answering_commands, ask_run


@pytest.mark.parametrize("depth", [0, 30])
def test_only_its_owner_may_ask_however_deep_or_open_the_folder(tmp_path, depth):
    (state := tmp_path.joinpath(*["folder"] * depth, "state")).mkdir(0o777, parents=True)
    with answering_commands(state, lambda request: {"echo": request["user"]}):
        assert ask_run(state, {"user": "é\n" * 4096}) == {"echo": "é\n" * 4096}
        assert stat.S_IMODE((state / NAME).stat().st_mode) == 0o600
    assert (ask_run(state, {}), list(state.iterdir())) == (None, [])


def test_one_left_by_a_killed_run_is_passed_over_and_then_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as left:
        left.bind(NAME)
    assert ask_run(tmp_path, {}) is None
    with answering_commands(tmp_path, lambda _: {"is_new": True}):
        assert ask_run(tmp_path, {}) == {"is_new": True}


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\n", b"[]\n", b'{"format": 2}\n'])
def test_a_client_that_is_silent_or_not_understood_holds_up_no_other(tmp_path, monkeypatch, capsys, sent):
    monkeypatch.chdir(tmp_path)
    asked = []
    with (
        answering_commands(tmp_path, lambda request: asked.append(request) or {}),
        socket.socket(socket.AF_UNIX) as odd,
    ):
        odd.connect(NAME)
        odd.sendall(sent)
        assert ask_run(tmp_path, {}) == {}
    assert (len(asked), capsys.readouterr().err) == (1, "")


def test_a_folder_that_cannot_hold_one_does_not_stop_the_run(tmp_path, caplog):
    (tmp_path / NAME).mkdir()
    with answering_commands(tmp_path, lambda _: {}):
        assert ask_run(tmp_path, {}) is None
    assert "cannot hold a socket" in caplog.text


def test_a_command_waits_for_a_run_that_is_restoring(tmp_path):
    answers = iter([{"is_restoring": True}, {"view": None}])
    with answering_commands(tmp_path, lambda _: next(answers)):
        assert answer_of_run(tmp_path, {}) == {"view": None}
