import signal
import time
from datetime import datetime
from types import SimpleNamespace

import pytest

from benchmarks.live_rig import Run
from firstlight import FirstlightError
from firstlight.stream.sinks.chat import digests, messages
from firstlight.stream.sinks.chat.services import SERVICES
from tests.live.chats import READERS, channel
from tests.live.receivers import hook, problems  # noqa: F401
from tests.live.support import T0, crowd, event, feat, firstlight, rows, traces, until


@pytest.fixture(autouse=True)
def clock(hook, monkeypatch):  # noqa: F811
    """Sets the wall clock that digests go by. It starts on a Wednesday."""

    def set_to(moment):
        now_ns = int(datetime.fromisoformat(f"{moment}Z").timestamp()) * 10**9 - time.monotonic_ns()
        monkeypatch.setattr(digests, "time", SimpleNamespace(time_ns=lambda: now_ns + time.monotonic_ns()))

    for service in SERVICES.values():
        monkeypatch.setattr(service, "gap_s", 0)
    set_to("2024-01-03T12:00")
    return set_to


@pytest.fixture
def picked(site):
    """`seer` alerts, and has just been first on two new items."""
    site.send([*crowd(), *feat("seer"), event("seer", "oats", T0 + 200), event("seer", "rye", T0 + 201)])
    return site


def new_discoverers(shown):
    return [line.split(":")[0] for line in shown.text.partition("New discoverers\n")[2].split("\n")]


def test_each_chat_gets_the_very_list_with_names_and_no_alerts(picked, tmp_path):
    (catalog := tmp_path / "items.csv").write_text(
        "item,name,category,url\noats,Oat milk,Dairy,https://example.com/oats\n"
    )
    with channel("slack") as slack, channel("teams") as teams, channel("discord") as discord:
        picked.run(digest="7d", catalog=catalog, **slack.setting, **teams.setting, **discord.setting)
    listed = rows(picked.out / "picking_now.jsonl")
    labels = {"oats": "Oat milk (Dairy)", "rye": "rye"}
    assert {row["item"] for row in listed} == labels.keys()
    expected = "".join(f"{row['rank']}. {labels[row['item']]}\n{row['reason']}\n" for row in listed)
    for chat in slack, teams, discord:
        (shown,) = chat.shown
        assert shown.text.startswith(f"firstlight: picking now, 2024-01-03\n{expected}New discoverers\nseer: 15 disc")
        assert (shown.links, shown.effects) == (["https://example.com/oats"], [])
    assert picked.story() == [("seer", "firing")]


def test_one_comes_each_week_whatever_the_restarts(picked, clock):
    with channel("slack") as chat:
        for moment in "2024-01-03T12:00", "2024-01-07T23:00", "2023-12-01T00:00":
            clock(moment)
            picked.run(digest="7d", **chat.setting)
        assert len(chat.shown) == 1

        with picked.running(digest="7d", **chat.setting):
            picked.send(feat("sage", T0 + 98))
            until(lambda: ("sage", "firing") in picked.story())
            clock("2024-01-08T00:00")
            until(lambda: len(chat.shown) == 2)
        for moment in "2024-02-01T00:00", "2024-02-02T00:00":
            clock(moment)
            picked.run(digest="7d", **chat.setting)
    assert [new_discoverers(shown) for shown in chat.shown] == [["seer"], ["sage"], ["None since the last digest."]]


def test_one_that_waits_shows_in_the_status_and_leaves_out_what_is_erased_meanwhile(picked):
    with channel("discord") as chat:
        chat.status = lambda _: 503
        with pytest.raises(FirstlightError, match=r"discord sink has not taken 1 digest \(HTTP 503\)"):
            picked.run(digest="7d", sink_timeout=1, **chat.setting)
        assert firstlight("forget", "--item", "rye", "--state", picked.state).exit_code == 0
        with picked.running(digest="7d", **chat.setting) as status:
            until(lambda: problems(status.delivery) == ["the discord sink is stuck with 1 digest waiting (HTTP 503)"])
            chat.status = lambda _: None
            until(lambda: not problems(status.delivery))
    assert [("oats" in shown.text, "rye" in shown.text) for shown in chat.shown] == [(True, False)]


def test_a_kill_neither_loses_one_nor_repeats_one(picked, clock):
    clock(time.strftime("%FT%T", time.gmtime()))
    with channel("slack") as chat:
        command = picked.kafka.address, picked.topic, picked.state, "--slack", chat.url, "--digest", "1000d"
        chat.status = lambda _: 500
        with Run(*command) as run:
            run.wait_for("retrying")
            assert run.stop(signal.SIGKILL) == -signal.SIGKILL
        chat.status = lambda _: None
        with Run(*command) as again:
            until((picked.state / "digest.slack").exists)
            assert again.stop(signal.SIGKILL) == -signal.SIGKILL
        picked.run(digest="1000d", **chat.setting)
    assert [new_discoverers(shown) for shown in chat.shown] == [["seer"]]
    assert "s3cret" not in run.log + again.log
    assert traces(picked.state, "s3cret") == []


def test_one_that_is_refused_goes_again_without_its_links(picked, tmp_path):
    (catalog := tmp_path / "items.csv").write_text("item,url\noats,https://example.com/oats\n")
    with channel("teams") as chat:
        chat.status = lambda shown: shown.links and 400
        picked.run(digest="7d", catalog=catalog, **chat.setting)
    assert (len(chat.seen), [shown.links for shown in chat.shown]) == (2, [[]])


@pytest.mark.parametrize("service", READERS)
def test_the_longest_row_fits(service):
    wide = "\U0001f600" * 1000
    row = {"rank": 1, "item": wide, "category": wide, "reason": wide, "url": "https://example.com/" + "a" * 480}
    digest = messages.Digest(
        "2024-01-03", [row] * 20, 500, [{"kind": "discoverer", "status": "firing", "user": wide}] * 9
    )
    message = messages.of_digest(digest, 1)
    assert SERVICES[service].fits(message)
    assert [each[0].text for each in message.paragraphs[1::3]] == ["And 499 more.", "And 8 more."]


def test_it_needs_a_chat(site):
    with pytest.raises(FirstlightError, match="--digest needs a chat"):
        site.run(digest="7d")
