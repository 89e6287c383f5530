"""What is kept of alerts levels off, and still no pick is raised twice and no id is used twice."""

import pytest

from firstlight.embedding import journal
from firstlight.operators.alerts import tracker
from firstlight.operators.alerts.tracker import AlertTracker
from firstlight.operators.branches.protocol import Finding
from firstlight.operators.engine.ticks import Outcome, Totals
from firstlight.queries import history
from firstlight.state.links.events import DAY_NS, Subjects
from firstlight.stream.storage import outbox
from firstlight.stream.storage.folder import StateFolder


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    for module, name in ((tracker, "REMEMBERED"), (journal, "REMEMBERED"), (outbox, "HISTORY")):
        monkeypatch.setattr(module, name, 20)


def discoverer(alerts, user, status, time_ns=0):
    return alerts.announce(Finding("discoverer", status, {"user": user}, time_ns, {}), 1)


def pick(alerts, item, time_ns):
    finding = Finding("pick", "firing", {"user": "seer", "item": item}, time_ns, {})
    return alerts.may_pick("seer", time_ns, 10) and alerts.announce(finding, 1)


def one_day(alerts, day):
    """Picks of new items, and a new user who fires and resolves."""
    passing = [discoverer(alerts, f"user-{day}", status, day * DAY_NS) for status in ("firing", "resolved")]
    return passing + [pick(alerts, f"item-{day}-{n}", day * DAY_NS + n) for n in range(3)]


def assert_carries_on(restarted, sent, days):
    """The engine offers every link of an alerting user again after a restart."""
    assert restarted.bases().keys() == {"seer"}
    assert not any(pick(restarted, f"item-{day}-{n}", day * DAY_NS + n) for day in range(days) for n in range(3))
    assert pick(restarted, "late", (days - 2) * DAY_NS)
    again = [discoverer(restarted, "user-0", "firing", days * DAY_NS), pick(restarted, "item-0-0", days * DAY_NS)]
    assert {alert["id"] for alert in again}.isdisjoint(alert["id"] for alert in sent)


def test_the_outbox_and_the_tracker_level_off(tmp_path):
    alerts = AlertTracker(bounded=True)
    with StateFolder(tmp_path) as folder:
        folder.outbox.add(sent := [discoverer(alerts, "seer", "firing")])
        for day in range(365):
            folder.outbox.add(today := one_day(alerts, day))
            folder.outbox.compact([])
            sent += today
            assert len(folder.outbox.entries) < 90
    assert sum(map(alerts.remembers, sent)) == 41
    with StateFolder(tmp_path) as folder:
        kept = [entry.alert for entry in folder.outbox.entries]
        assert_carries_on(AlertTracker(kept, folder.outbox.dropped, bounded=True), sent, 365)


def test_the_operators_journal_levels_off():
    alerts, kept = AlertTracker(bounded=True), journal.Journal(None)
    days = [[discoverer(alerts, "seer", "firing")]] + [one_day(alerts, day) for day in range(100)]
    for today in days:
        kept.add(None, Outcome(1, 0, Totals(), today))
    kept = journal.Journal(kept.snapshot())
    assert len(kept.alerts()) < 90
    sent = [alert for today in days for alert in today]
    assert_carries_on(AlertTracker(kept.alerts(), kept.dropped, bounded=True), sent, 100)


def test_a_pick_dated_far_ahead_holds_back_no_other():
    alerts = AlertTracker(bounded=True)
    discoverer(alerts, "seer", "firing")
    assert pick(alerts, "stray", 10_000 * DAY_NS)
    assert all(all(one_day(alerts, day)) for day in range(30))


def test_a_replay_drops_nothing_and_keeps_its_ids():
    alerts = AlertTracker()
    for day in range(30):
        one_day(alerts, day)
    assert discoverer(alerts, "scout", "firing")["id"] == "25d48a0da43031ec7a8ec0a3"
    assert discoverer(alerts, "user-0", "firing")["episode"] == 2


def test_erasing_resolves_what_is_open_and_frees_no_id():
    alerts = AlertTracker()
    sent = [discoverer(alerts, "seer", "firing"), pick(alerts, "a", 1), *one_day(alerts, 0)]
    (notice,) = alerts.erase(Subjects(users=frozenset({"seer", "user-0"})), 5, 2)
    assert (notice["user"], notice["status"], notice["reason"]) == ("seer", "resolved", "forgotten")
    assert "seer" not in repr(vars(alerts))
    assert alerts.erase(Subjects(users=frozenset({"seer"})), 5, 3) == []
    again = [discoverer(alerts, "seer", "firing", 6), pick(alerts, "a", 7), discoverer(alerts, "seer", "resolved", 8)]
    assert again[0]["episode"] == 1
    assert len({alert["id"] for alert in [*sent, notice, *again]}) == len(sent) + 4


def test_the_history_levels_off_and_picks_do_not_push_out_other_alerts(monkeypatch):
    monkeypatch.setattr(history, "KEPT_FOR_SUBJECTS", 200)
    kept = history.AlertHistory([{"id": "first", "kind": "discoverer", "user": "u0"}])
    kept.add({"id": str(n), "kind": "pick", "user": f"u{n}", "item": f"i{n}"} for n in range(1000))
    assert [n for n in range(1000) if kept.about("item", f"i{n}")] == list(range(900, 1000))
    assert [entry.id for entry in kept.about("user", "u0")] == ["first"]
