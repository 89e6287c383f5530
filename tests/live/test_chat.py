"""Alerts in Slack, Teams and Discord. test_digest.py has the digest."""

import pytest

from firstlight import FirstlightError
from firstlight.operators.alerts.erasure import FORGOTTEN
from firstlight.stream.sinks.chat.services import SERVICES
from firstlight.stream.sinks.settings import SinkSettings
from tests.live.chats import READERS, channel, too_many_requests
from tests.live.receivers import alert, deliver, delivering, hook, problems  # noqa: F401
from tests.live.support import firstlight, rows, traces, until

each_service = pytest.mark.parametrize("service", READERS)

HOSTILE = [
    "<!channel> <@U024BE7LH> <#C024BE7LR|general> &amp;",
    "@everyone @here <@&165511591545143296> <at>Ann</at>",
    "*a* _b_ ~~c~~ `d` ||e|| **f \\",
    "[here](https://example.com) <https://example.com|here> :smile:",
    "{{DATE(2017-02-14T06:00:00Z, SHORT)}} {{{TIME(2017-02-14T06:00:00Z)}}",
]


@pytest.fixture(autouse=True)
def _quick(hook, monkeypatch):  # noqa: F811
    for service in SERVICES.values():
        monkeypatch.setattr(service, "gap_s", 0)


def pick(user, item, **more):
    return alert(user, kind="pick", item=item, evidence={"place": 3}, id=f"{user}-{item}", **more)


def lines(chat):
    return [line for shown in chat.shown for line in shown.text.split("\n")[1:]]


@each_service
def test_alerts_are_readable_and_each_is_posted_once(service, tmp_path):
    scores = {"discoveries": 9, "links": 40, "surprisal": 21.26, "adjusted_surprisal": None}
    named = pick("ann", "b-17", name="Oat milk", category="Dairy", url="https://example.com/oat (1l)")
    with channel(service) as chat:
        for alerts in ([alert("ann", **scores), named], [], [alert("ann", "resolved")]):
            deliver(tmp_path, alerts, **chat.setting)
    assert [shown.text for shown in chat.shown] == [
        "firstlight: 2 alerts\n"
        "Discoverer: ann · 9 discoveries in 40 links, surprisal 21.3 · 2024-01-01 00:00 UTC\n"
        "Pick: ann on Oat milk (Dairy) · 3rd to adopt it, before it is popular · 2024-01-01 00:00 UTC",
        "firstlight: 1 alert\nDiscoverer, resolved: ann · no longer stands · 2024-01-01 00:00 UTC",
    ]
    assert chat.shown[0].links == ["https://example.com/oat%20%281l%29"]


@each_service
def test_users_text_stays_text(service, tmp_path):
    alerts = [pick(text, "item", name=text, category=text, url="javascript:alert(1)") for text in HOSTILE]
    with channel(service) as chat:
        deliver(tmp_path, [*alerts, pick("two\n# lines\u202e", " ")], **chat.setting)
    assert [(shown.links, shown.effects) for shown in chat.shown] == [([], [])]
    expected = [f"Pick: {text} on {text} ({text})" for text in HOSTILE] + ["Pick: two # lines on (blank)"]
    assert [line.split(" · ")[0] for line in lines(chat)] == expected


@each_service
def test_many_long_alerts_keep_to_the_limits_and_to_their_order(service, tmp_path):
    long = {"name": "*" * 5000, "category": "\U0001f600" * 5000, "url": "https://example.com/" + "a" * 470}
    with channel(service) as chat:
        deliver(tmp_path, [pick("\U0001f600" * 900 + f"{n:03}", "item", **long) for n in range(100)], **chat.setting)
    assert len(chat.seen) == len(chat.shown) < 40
    assert [line.split(" on ")[0][-3:] for line in lines(chat)] == [f"{n:03}" for n in range(100)]


def test_messages_are_spaced_as_the_service_asks(tmp_path, monkeypatch):
    monkeypatch.delattr(SERVICES["slack"], "gap_s")
    with channel("slack", least_gap_s=1) as chat:
        deliver(tmp_path, [alert(f"u{n}") for n in range(25)], **chat.setting)
    assert (len(chat.seen), len(lines(chat))) == (2, 25)


@each_service
def test_a_throttled_message_is_sent_again_after_the_time_asked_for(service, tmp_path):
    with channel(service) as chat:
        too_many_requests(service, chat, wait_s=1)
        deliver(tmp_path, [alert("ann")], **chat.setting)
    assert (len(chat.seen), len(chat.shown)) == (2, 1)
    assert chat.times[1] - chat.times[0] >= 1


@pytest.mark.parametrize("status", [403, 404, 410, 500, 503])
def test_alerts_wait_through_an_outage_and_a_restart_and_the_address_stays_secret(status, tmp_path, caplog):
    with channel("slack") as chat:
        chat.status, chat.body = lambda _: status, b"no service at /s3cret-path"
        with delivering(tmp_path, **chat.setting) as delivery:
            delivery.send([alert("ann"), alert("bob")])
            until(lambda: len(chat.seen) > 5)
            assert problems(delivery) == [f"the slack sink is stuck with 2 alerts waiting (HTTP {status})"]
        chat.status = lambda _: None
        deliver(tmp_path, [], **chat.setting)
    assert len(lines(chat)) == 2
    assert "no service at ***" in caplog.text
    assert "s3cret" not in "".join(each.getMessage() for each in caplog.records if each.name.startswith("firstlight"))
    assert traces(tmp_path, "s3cret") == []


def test_only_the_alert_at_fault_is_set_aside_and_it_can_be_resent(tmp_path):
    with channel("discord") as chat:
        chat.status = lambda shown: "bad" in shown.text and 400
        deliver(tmp_path, [alert("ann"), alert("bad"), alert("bob")], **chat.setting)
        assert [(row["sink"], row["alert"]) for row in rows(tmp_path / "undelivered.jsonl")] == [
            ("discord", alert("bad"))
        ]
        chat.status = lambda _: None
        resent = firstlight("resend", "--state", tmp_path, "--discord", chat.url, "--digest", "7d")
    assert resent.output == "Sent 1 alert again.\n"
    assert [line.split()[1] for line in lines(chat)] == ["ann", "bob", "bad"]


def test_an_erased_user_is_never_posted(tmp_path):
    with channel("teams") as chat:
        chat.status = lambda _: 503
        with delivering(tmp_path, **chat.setting) as delivery:
            delivery.send([alert("gone"), alert("ann"), alert("gone", "resolved", **FORGOTTEN)])
            until(lambda: chat.seen)
            with delivery.revising():
                delivery.outbox.revise(lambda entries: entries[1:])
            attempts = len(chat.seen)
            until(lambda: len(chat.seen) > attempts + 1)
            chat.status = lambda _: None
            until(lambda: not delivery.is_busy())
    assert [line.split()[1] for line in lines(chat)] == ["ann"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"teams": "example.com/s3cret"}, "--teams must start with http"),
        ({"webhook": "https://hooks.slack.com/services/s3cret"}, "give it as --slack"),
        ({"digest": "weekly"}, "--digest"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(settings, message):
    with pytest.raises(FirstlightError, match=message) as refusal:
        SinkSettings(**settings)
    assert "s3cret" not in str(refusal.value)
