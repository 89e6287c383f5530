import base64
import random
import ssl
import subprocess
import threading
import time
from email.utils import formatdate

import pytest

from firstlight.operators.alerts.erasure import FORGOTTEN
from firstlight.state.errors import FirstlightError
from firstlight.stream.sinks.endpoint import Endpoint
from firstlight.stream.storage.outbox import Entry
from scripts.kafka import free_port
from tests.live.receivers import alert, deliver, delivering, hook, problems, receiving  # noqa: F401
from tests.live.support import crowd, feat, rows, until

# ruff: noqa: F811


def ids(alerts):
    return [each["id"] for each in alerts]


def test_the_webhook_gets_each_alert_once_with_its_id_and_token(hook, tmp_path):
    for alerts in ([alert("a"), alert("b")], [], [alert("c")]):
        deliver(tmp_path, alerts, webhook=hook.url, webhook_token="t0ken")
    assert hook.seen == ["a-firing", "b-firing", "c-firing"]
    assert hook.last.path == "/s3cret-path?k=v"
    assert (hook.last.headers["Authorization"], hook.last.headers["Idempotency-Key"]) == ("Bearer t0ken", "c-firing")
    assert hook.last.headers["Content-Type"] == "application/json"


@pytest.mark.parametrize("status", [307, 401, 403, 404, 429, 500, 503])
def test_alerts_wait_through_any_outage_or_refusal_of_our_credentials_or_address(hook, tmp_path, status):
    alerts = [alert(f"u{n}", each) for each in ("firing", "resolved") for n in range(10)]
    hook.answer = lambda _: status
    with delivering(tmp_path, webhook=hook.url, webhook_retries=1) as delivery:
        delivery.send(alerts)
        until(lambda: len(hook.seen) > 40)
        assert problems(delivery) == [f"the webhook sink is stuck with 20 alerts waiting (HTTP {status})"]
        hook.answer = lambda _: 200
        until(lambda: not delivery.is_busy())
        assert problems(delivery) == []
    assert sorted(hook.taken, key=lambda each: each["user"]) == sorted(alerts, key=lambda each: each["user"])
    assert not (tmp_path / "undelivered.jsonl").exists()


def test_a_webhook_that_is_down_delays_no_other_sink_and_gets_its_alerts_late_but_once(hook, tmp_path, caplog):
    state, file = tmp_path / "state", tmp_path / "alerts.jsonl"
    with delivering(state, webhook=f"http://127.0.0.1:{free_port()}/s3cret", alerts_file=str(file)) as delivery:
        delivery.send([alert("a"), alert("a", "resolved")])
        until(lambda: len(rows(file)) == 2)
        assert until(lambda: problems(delivery))[0].endswith("(ConnectionError: Connection refused)")
        assert delivery.is_busy()
    deliver(state, [], webhook=hook.url, alerts_file=str(file))
    assert hook.seen == ids(rows(file)) == ["a-firing", "a-resolved"]
    assert "retrying" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refused_alert_blocks_nothing_and_is_set_aside_with_the_reply(hook, tmp_path, caplog, status):
    hook.answer, hook.body = lambda sent: status if sent["id"] == "bad-firing" else 200, b"no such\nuser"
    deliver(tmp_path, [alert("bad"), alert("good"), alert("bad", "resolved")], webhook=hook.url)
    assert hook.seen == ["bad-firing", "good-firing", "bad-resolved"]
    assert rows(tmp_path / "undelivered.jsonl") == [
        {"sink": "webhook", "reason": f"HTTP {status}: no such user", "alert": alert("bad")}
    ]
    assert "bad-firing" in caplog.text


@pytest.mark.parametrize(("status", "is_set_aside"), [(500, True), (404, True), (401, False), (503, False)])
def test_retries_count_only_while_other_alerts_are_taken(hook, tmp_path, status, is_set_aside):
    hook.answer = lambda sent: status if sent["user"] == "bad" else 200
    with delivering(tmp_path, webhook=hook.url, webhook_retries=3) as delivery:
        delivery.send([alert("bad")])
        until(lambda: len(hook.seen) > 5)
        for number in range(3):
            assert delivery.undelivered.count() == 0
            delivery.send([alert(f"u{number}")])
            until(lambda n=number: len(hook.taken) > n and hook.seen[-1] == "bad-firing")
        until(lambda: not delivery.is_busy() if is_set_aside else hook.seen[-3:] == ["bad-firing"] * 3)
        assert delivery.undelivered.count() == is_set_aside


def test_a_reply_is_cut_short_and_shows_no_secret(hook, tmp_path, caplog):
    basic = base64.b64encode(b"me:p@ssword").decode()
    hook.answer = lambda _: 400
    hook.body = f"bad to/ken, to\\/ken, to%2Fken at /s3cret-path?k=v for p@ssword {basic} ".encode() + b"\xff" * 10**5
    deliver(tmp_path, [alert("a")], webhook=hook.url.replace("//", "//me:p%40ssword@"), webhook_token="to/ken")
    (row,) = rows(tmp_path / "undelivered.jsonl")
    assert row["reason"].rstrip("\ufffd") == "HTTP 400: bad ***, ***, *** at ***?*** for *** *** "
    assert len(row["reason"]) == len("HTTP 400: ") + 500
    assert "s3cret" not in "".join(each.getMessage() for each in caplog.records)


def test_retry_after_holds_back_every_request(hook, tmp_path):
    hook.answer, hook.headers = lambda _: 429 if len(hook.seen) == 1 else 200, {"Retry-After": "1"}
    deliver(tmp_path, [alert("a"), alert("b")], webhook=hook.url)
    assert hook.seen == ["a-firing", "a-firing", "b-firing"]
    assert hook.times[1] - hook.times[0] >= 1


def test_retry_after_may_be_a_date_and_is_capped(hook):
    def waited_s(header):
        hook.headers = {"Retry-After": header}
        return Endpoint(hook.url).post(b"{}").retry_after_s

    assert 500 < waited_s(formatdate(time.time() + 600, usegmt=True)) <= 600
    assert [waited_s(header) for header in ("9" * 30, "soon", "-5")] == [3600, 0, 0]


def test_the_proxy_variables_are_honoured(hook, tmp_path, monkeypatch):
    with receiving() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://me:pass@{proxy.address}")
        deliver(tmp_path, [alert("a")], webhook=hook.url)
        assert (proxy.last.path, proxy.last.headers["Proxy-Authorization"]) == (hook.url, "Basic bWU6cGFzcw==")

        monkeypatch.setenv("https_proxy", proxy.address)
        assert Endpoint(f"https://{hook.address}/s3cret").post(b"{}").reason == "ProxyError"
        assert (proxy.last.command, proxy.last.path) == ("CONNECT", hook.address)

        monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
        deliver(tmp_path, [alert("b")], webhook=hook.url)
    assert (proxy.seen, hook.seen) == (["a-firing"], ["b-firing"])


def test_a_proxy_that_is_no_url_is_named_without_its_password(hook, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://me:s3cret@[::1")
    with pytest.raises(FirstlightError, match=r"HTTP_PROXY or the like, is not a valid URL$"):
        Endpoint(hook.url, None)


def test_a_certificate_is_checked_against_the_systems_authorities(hook, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    with receiving(tls) as server:
        assert "certificate verify failed" in Endpoint(f"https://{server.address}").post(b"{}").reason
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert Endpoint(f"https://{server.address}").post(b"{}").status == 200
    assert len(server.seen) == 1


def test_an_outage_costs_the_same_however_many_alerts_wait(hook, tmp_path):
    def cpu_s_of_a_request(waiting):
        hook.seen.clear()
        with delivering(tmp_path / str(waiting), webhook=hook.url) as delivery:
            delivery.send([alert(f"u{n}") for n in range(waiting)])
            until(lambda: hook.seen)
            began_at = time.process_time()
            until(lambda: len(hook.seen) > 60)
            assert delivery.waiting == waiting
            return (time.process_time() - began_at) / 60

    hook.answer = lambda _: 503
    assert cpu_s_of_a_request(100_000) < 4 * cpu_s_of_a_request(100)


def test_an_erasure_reaches_alerts_that_are_waiting_or_on_their_way(hook, tmp_path):
    erased = threading.Event()
    hook.answer = lambda sent: 400 if sent["user"] == "gone" and erased.wait(60) else 200
    with delivering(tmp_path, webhook=hook.url) as delivery:
        delivery.send([alert("gone"), alert("gone", "resolved"), alert("other", evidence=["gone"])])
        until(lambda: hook.seen)
        with delivery.revising():
            delivery.outbox.revise(lambda entries: [Entry(3, alert("other", evidence=[]))])
        erased.set()
        delivery.send([alert("gone", "resolved", **FORGOTTEN)])
        until(lambda: not delivery.is_busy())
    assert hook.seen == ["gone-firing", "other-firing", "gone-resolved"]
    assert hook.taken == [alert("other", evidence=[])]
    assert rows(tmp_path / "undelivered.jsonl") == []


@pytest.mark.parametrize(("status", "waiting", "set_aside", "word"), [(401, 1, 0, "stuck"), (400, 0, 1, "refused")])
def test_a_run_shows_a_failing_sink(site, hook, status, waiting, set_aside, word):
    hook.answer = lambda _: status
    site.send(crowd() + feat("ann"))
    with site.running(webhook=hook.url) as run:
        (problem,) = until(run.readiness)
        assert word in problem
        assert f"HTTP {status}" in problem
        sink = {"name": "webhook", "waiting": waiting, "set_aside": set_aside, "problem": problem}
        until(lambda: sink in run.summary()["sinks"])

        def metric(name, sink="webhook"):
            return run.registry.get_sample_value(f"firstlight_{name}", {"sink": sink})

        assert (metric("sink_up"), metric("sink_up", "file")) == (0, 1)
        assert (metric("alerts_waiting"), metric("alerts_set_aside")) == (waiting, set_aside)
        assert run.registry.get_sample_value("firstlight_ready") == 0

        hook.answer = lambda _: 200
        site.send(feat("bob"))
        until(lambda: hook.taken and not run.readiness())


def test_stop_at_end_fails_while_a_sink_is_stuck_or_refusing_and_nothing_is_lost(site, hook):
    site.send(crowd() + feat("ann"))
    hook.answer = lambda _: 503
    with pytest.raises(FirstlightError, match=r"webhook sink has not taken 1 alert \(HTTP 503\)"):
        site.run(webhook=hook.url, sink_timeout=0.5)
    site.send(feat("bob"))
    hook.answer = lambda sent: 200 if sent["user"] == "ann" else 422
    with pytest.raises(FirstlightError, match=r"webhook sink refused 1 alert.*firstlight resend"):
        site.run(webhook=hook.url)
    assert [each["user"] for each in hook.taken] == ["ann"]


def test_a_webhook_that_mostly_fails_is_an_outage_and_no_alert_is_blamed(hook, tmp_path):
    chance = random.Random(0)
    hook.answer = lambda _: 200 if chance.random() < 0.1 else 500
    deliver(tmp_path, [alert(f"u{n}") for n in range(40)], webhook=hook.url, webhook_retries=5)
    assert len(hook.taken) == 40
