"""A live run's catalogue: from a file that changes, from a topic, and from the events."""

import orjson
import polars as pl
import pytest

from firstlight.stream.catalog import following
from tests.live.support import T0, crowd, event, feat, firstlight, rows, traces, until

DAY_S = 86_400


@pytest.fixture(autouse=True)
def _polls_often(monkeypatch):
    monkeypatch.setattr(following, "POLL_S", 0.05)


def scouting(*items, **more):
    return [*crowd(), *feat("scout"), *(event("scout", item, T0 + 200 + n, **more) for n, item in enumerate(items))]


def picks(site, field="name"):
    lines = firstlight("picks", "--state", site.state, "--json").stdout.splitlines()
    return {row["item"]: row[field] for row in map(orjson.loads, lines) if not row["item"].startswith("hit")}


def name_in_a_new_pick(site, item, timestamp):
    site.send([event("scout", item, timestamp)])
    return until(lambda: [alert for alert in site.alerts() if alert.get("item") == item])[0].get("name")


def test_a_run_picks_up_a_changed_file_and_outlives_a_broken_one(site, tmp_path, caplog):
    file = tmp_path / "items.csv"
    file.write_text("item,name\nkite,Kite\n")
    site.send(scouting("kite"))
    with site.running(catalog=file):
        until(lambda: picks(site) == {"kite": "Kite"})
        file.write_text("item,name\nkite,Kite\ndrum,Drum\ntent,Tent\n")
        until(lambda: "has 3 rows" in caplog.text)
        assert name_in_a_new_pick(site, "drum", T0 + 300) == "Drum"
        file.write_text("sorry, try later")
        until(lambda: "stays as it was" in caplog.text)
        assert name_in_a_new_pick(site, "tent", T0 + 301) == "Tent"
    assert caplog.text.count("stays as it was") == 1


def test_what_a_topic_gives_is_followed_kept_and_erased(real_site, caplog):
    site, topic = real_site, real_site.kafka.topic(2)
    first = [{"item": "kite", "name": "Old"}, {"item": "kite", "name": "Kite"}, b"{", {"item": "top", "name": "Top"}]
    site.kafka.send(topic, [*first, {"item": "ring", "name": "Secret ring"}])
    site.send(scouting("kite", "top", "ring", "drum"))
    with site.running(catalog_topic=topic):
        until(lambda: picks(site) == {"kite": "Kite", "top": "Top", "ring": "Secret ring", "drum": None})
        site.kafka.send(topic, [None], key=b"top")
        site.kafka.send(topic, [{"item": item, "name": item.title()} for item in ("drum", "tent")], partition=1)
        until(lambda: picks(site) == {"kite": "Kite", "top": None, "ring": "Secret ring", "drum": "Drum"})
        assert name_in_a_new_pick(site, "tent", T0 + 300) == "Tent" and traces(site.state, "Secret")
        firstlight("forget", "--item", "ring", "--state", site.state)
        assert not traces(site.state, "Secret")
    site.kafka.send(topic, [{"item": "kite", "name": "Secret kite"}])
    firstlight("forget", "--item", "kite", "--state", site.state)
    caplog.clear()
    site.run(catalog_topic=topic)
    listed = {row["item"]: row["name"] for row in rows(site.out / "picking_now.jsonl")}
    assert (listed["top"], listed["drum"], listed["tent"]) == (None, "Drum", "Tent")
    assert not traces(site.state, "Secret") and "Skipped" not in caplog.text


def test_a_topics_entries_leave_with_expired_items_but_not_with_those_that_came_back(real_site, tmp_path):
    site, topic = real_site, real_site.kafka.topic()
    site.kafka.send(topic, [{"item": item, "name": f"Name of {item}"} for item in ("gone", "back", "coming")])
    events = [event("a", "gone"), event("a", "back"), event("b", "back", T0 + 20 * DAY_S)]
    pl.DataFrame(events + [event("c", "steady", T0 + n * DAY_S) for n in range(21)]).write_csv(tmp_path / "log.csv")
    flags = "--catalog-topic", topic, "--brokers", site.kafka.address, "--retain", "5d", "--state", site.state
    assert firstlight("replay", tmp_path / "log.csv", "--out", site.out, *flags).exit_code == 0
    assert [bool(traces(site.state, f"Name of {item}")) for item in ("gone", "back", "coming")] == [False, True, True]


def test_a_category_from_the_events_survives_a_restart_and_leaves_with_its_item(site):
    site.send([*scouting("kite", kind="toys"), event("scout", "ring", T0 + 201, kind="secret")])
    site.run(category="kind")
    assert picks(site, "category") == {"kite": "toys", "ring": "secret"}
    firstlight("forget", "--item", "ring", "--state", site.state)
    site.run(category="kind")
    assert [row["category"] for row in rows(site.out / "picking_now.jsonl") if row["category"]] == ["toys"]
    assert not traces(site.state, "secret")
