import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import orjson
import polars as pl
import pytest

from firstlight.queries import history
from firstlight.state.links.events import Subjects
from tests.api.rig import AWKWARD, MARKUP, link, served
from tests.live.receivers import alert
from tests.live.support import until

COLUMNS = ["user", "links", "early_links", "discoveries", "surprisal", "discoverer", "adjusted_surprisal"]


def same_rows(rows, table, columns=COLUMNS):
    expected = table.select(columns).to_dicts()
    assert [{name: row[name] for name in columns} for row in rows] == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize("workers", [1, 3])
def test_scores_and_rankings_are_those_of_a_replay(log, replayed, workers):
    with served(workers=workers) as rig:
        rig.play(log.sample(fraction=1, shuffle=True, seed=1), last=True)
        for part in replayed.users.iter_slices(1000):
            same_rows(rig.client.post("/api/scores", json={"users": part["user"].to_list()}).json()["users"], part)
        for limit in (1, 30, 1000):
            top = replayed.users.filter(pl.col("discoveries") > 0).head(limit)
            same_rows(rig.get("/api/users", limit=limit)["users"], top)
        status = rig.get("/api/status")
        for name in ("events", "links", "users", "items", "popular_items", "discoveries", "threshold", "as_of"):
            assert status[name] == pytest.approx(replayed.summary[name])

        mine = log.filter(user=MARKUP).group_by("item").agg(pl.col("timestamp").min()).sort("timestamp")
        account = rig.get("/api/user", id=MARKUP, links=1000)
        assert [each["item"] for each in account["latest_links"]] == mine["item"].reverse().to_list()
        assert sum(each["place"] is not None for each in account["latest_links"]) == account["early_links"]
        assert rig.get("/api/search", q="ONERROR")["users"] == [{"user": MARKUP, "links": len(mine)}]


def test_rows_have_the_side_branches_columns_of_the_output(busy):
    table = busy.last.tables.users.head(50)
    assert "perceptibility" in table.columns
    same_rows(busy.get("/api/users", limit=50)["users"], table, table.columns)
    users = [busy.get("/api/user", id=user) for user in table["user"]]
    same_rows([user | {"rising_record": user["rising_record"]["record"]} for user in users], table, table.columns)
    assert busy.get("/api/user", id=MARKUP)["features"]["degree"] > 0
    assert busy.get("/api/perceptive", limit=3)["users"][0]["perceptibility"] > 0


@pytest.mark.parametrize("user", AWKWARD, ids=range(len(AWKWARD)))
def test_a_user_leads_to_items_that_name_them(busy, log, user):
    account = busy.get("/api/user", id=user)
    assert account["user"] == user
    assert len(account["evidence"]["items"]) == account["discoveries"] > 0
    assert account["alerts"] == [alert for alert in reversed(busy.alerts) if alert.get("user") == user]
    for found in account["evidence"]["items"]:
        item = busy.get("/api/item", id=found["item"])
        assert item["popular"]
        assert item["degree"] == found["degree"] == log.filter(item=found["item"])["user"].n_unique()
        assert item["early_adopters"][found["place"] - 1]["user"] == user
    assert busy.get("/api/search", q=user)["users"][0]["user"] == user
    assert busy.client.get("/user", params={"id": user}).status_code == 200


def test_rising_items_are_ranked_and_each_has_its_forecast(busy):
    items = busy.get("/api/rising", limit=5)["items"]
    assert len(items) == 5
    assert items == sorted(items, key=lambda each: -each["probability"])
    assert busy.get("/api/item", id=items[0]["item"])["forecast"] == items[0]


def test_alerts_come_newest_first_and_survive_a_restart(busy):
    newest = busy.alerts[::-1]
    assert busy.get("/api/alerts", limit=7)["alerts"] == newest[:7]
    with served(sent=busy.alerts) as restarted:
        found = restarted.get("/api/alerts", kind="discoverer")["alerts"]
    assert found == [alert for alert in newest if alert["kind"] == "discoverer"] != []


def test_a_list_keeps_its_order_and_names_the_unknown(busy):
    answer = busy.client.post("/api/scores", json={"users": ["m3", 7, "007", "m3", ""]}).json()
    assert ([row["user"] for row in answer["users"]], answer["unknown"]) == (["m3", "007"], ["7", ""])


def test_an_engine_with_no_events_answers():
    with served(ignore_user=["bot"], ignore_item=["spam"]) as rig:
        assert rig.get("/api/status")["as_of"] is None
        for _ in range(2):
            assert rig.get("/api/users")["users"] == []
            assert rig.get("/api/rising") == {"enabled": False, "items": []}
            assert rig.get("/api/search", q="bot") == {"users": [], "items": []}
            assert rig.client.get("/api/user?id=bot").status_code == 404
            assert rig.client.get("/api/item?id=spam").status_code == 404
            assert rig.client.get("/").status_code == 200
            rig.play(pl.concat([link("bot", "x"), link("ann", "spam"), link("ann", "x")]))


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/api/user?id=nobody", None, 404, "no user"),
        ("/api/item?id=%FF", None, 404, "no item"),
        ("/api/user", None, 422, "query.id"),
        ("/api/users?limit=1001", None, 422, "query.limit"),
        ("/api/alerts?kind=x", None, 422, "query.kind"),
        ("/api/user?id=" + "x" * 9000, None, 422, "8192"),
        ("/api/scores", b'{"users": ', 422, "JSON"),
        ("/api/scores", b'{"users": ["\\ud800"]}', 422, "body.users"),
        ("/api/scores", b'{"users": [true]}', 422, "body.users"),
        ("/api/scores", b'{"users": [], "\\ud800": 1}', 422, "body"),
        ("/api/scores", b"[" * 100_000, 400, "body"),
        ("/api/scores", orjson.dumps({"users": ["a"] * 1001}), 422, "1000"),
        ("/api/scores", b" " * (2**20 + 1), 413, "1 MiB"),
        ("/api/scores", [b" " * 2**19] * 3, 413, "Too Large"),
        ("/api/status", b"{}", 405, "Not Allowed"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_is_told_why(busy, path, body, status, cause):
    headers = {"content-type": "application/json"}
    response = busy.client.request("POST" if body else "GET", path, content=body, headers=headers)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_answers_never_show_half_a_tick(log):
    """Each tick links every watched user once, on shards of their own, so they must always have equal counts."""
    watched, done = [f"watched-{number}" for number in range(20)], threading.Event()

    def counts_seen(rig):
        seen = set()
        while not done.is_set():
            rows = rig.client.post("/api/scores", json={"users": watched}).json()["users"]
            seen.add(frozenset((row["links"], row["early_links"], len(rows)) for row in rows))
        return seen - {frozenset()}

    with served(workers=2) as rig, ThreadPoolExecutor() as pool:
        readers = [pool.submit(counts_seen, rig) for _ in range(3)]
        for tick, part in enumerate(log.iter_slices(300)):
            rig.play(pl.concat([part, *(link(user, f"{user}-{tick}") for user in watched)], how="vertical_relaxed"))
        done.set()
        seen = set().union(*(reader.result() for reader in readers))
    assert len(seen) > 10
    assert seen <= {frozenset({(count, count, 20)}) for count in range(1, 101)}


def events_of(lines):
    fields = {}
    for line in lines:
        name, _, value = line.partition(": ")
        fields[name] = value
        if not line:
            if "data" in fields:
                yield fields
            fields = {}


def test_the_stream_gives_each_new_alert_once_resumes_and_ends_with_the_engine(log):
    with httpx.Client(trust_env=False) as client, ThreadPoolExecutor() as pool:

        def listen(**headers):
            response = client.send(
                client.build_request("GET", f"{rig.url}/api/alerts/stream", headers=headers), stream=True
            )
            assert response.headers["content-type"].startswith("text/event-stream")
            return pool.submit(lambda: list(events_of(response.iter_lines())))

        with served() as rig:
            old = len(rig.play(log).alerts)
            fresh, resumed = listen(), listen(**{"last-event-id": rig.alerts[1]["id"]})
            lost = listen(**{"last-event-id": "unheard-of"})
            for user in AWKWARD:
                rig.play(link(user, f"new to {user[:50]}"))
            stopping_at = time.monotonic()
        assert time.monotonic() - stopping_at < 1.9, "the open streams had to be cut off"

    assert 2 < old < len(rig.alerts)
    assert [orjson.loads(event["data"]) for event in fresh.result()] == rig.alerts[old:]
    assert [event["id"] for event in resumed.result()] == [alert["id"] for alert in rig.alerts[2:]]
    assert [event.get("event") for event in lost.result()] == ["gap", *[None] * len(rig.alerts)]


@pytest.mark.parametrize("had_alerts", [False, True])
def test_a_client_that_has_seen_no_alert_resumes_across_a_restart(log, had_alerts):
    def listen(**headers):
        request = client.build_request("GET", f"{rig.url}/api/alerts/stream", headers=headers)
        return client.send(request, stream=True).iter_lines()

    with httpx.Client(trust_env=False, timeout=60) as client:
        with served() as rig:
            old = len(rig.play(log).alerts) if had_alerts else 0
            opening = dict(line.split(": ") for line in iter(listen().__next__, ""))
            rig.play(link(MARKUP, "new") if had_alerts else log)
        missed = rig.alerts[old:]
        with served(rig.alerts) as rig:
            resumed = listen(**{"last-event-id": opening["id"]})
        assert missed
        assert [orjson.loads(event["data"]) for event in events_of(resumed)] == missed


@pytest.mark.parametrize(("kept", "gaps"), [(4, []), (3, ["gap"])])
def test_erased_alerts_leave_the_stream_and_only_age_makes_a_gap(monkeypatch, kept, gaps):
    monkeypatch.setattr(history, "KEPT", kept)
    sent = [alert(user) for user in ("ann", "bob", "cy", "di")]
    with httpx.Client(trust_env=False, timeout=60) as client:
        with served(sent) as rig:
            rig.erase(Subjects(users=frozenset({"ann", "bob"})))
            assert rig.get("/api/alerts")["alerts"] == sent[:1:-1]
            request = client.build_request("GET", f"{rig.url}/api/alerts/stream", headers={"last-event-id": "start"})
            response = client.send(request, stream=True)
        events = [event.get("event") or event["id"] for event in events_of(response.iter_lines())]
    assert events == [*gaps, "cy-firing", "di-firing"]


def test_serving_leaves_no_thread_behind():
    before = set(threading.enumerate())
    with served() as rig:
        for path in ("/", "/api/status", "/metrics", "/static/live.js"):
            rig.client.get(path).raise_for_status()
    until(lambda: set(threading.enumerate()) <= before, 10)


def test_picks_do_not_push_a_discoverer_alert_out_of_its_users_history():
    picks = [{"id": str(n), "kind": "pick", "user": "ann", "item": str(n)} for n in range(history.KEPT + 5)]
    kept = history.AlertHistory([{"id": "first", "kind": "discoverer", "user": "ann"}, *picks])
    assert [entry.id for entry in kept.about("user", "ann")] == [pick["id"] for pick in picks[:-101:-1]] + ["first"]
    assert [entry.id for entry in kept.latest(5, "discoverer")] == ["first"]
    assert [entry.id for entry in kept.after(0)] == [pick["id"] for pick in picks[5:]]
