"""A query, a change feed and history with a mapping of its own, on a real topic."""

from tests.live.support import T0, event


def test_a_topic_with_a_query_follows_history_of_another_shape(site, tmp_path):
    (history := tmp_path / "history.csv").write_text(f"who,sku,ts\nann,a,{T0}\n")
    order = {"from": {"uid": "bob"}, "lines": ["a", "b", None], "at": T0 + 1}
    site.send([order, {"ping": 1}, order | {"at": "soon"}])
    query = """SELECT "from".uid AS user, unnest(lines ->> '$[*]') AS item, "at"::BIGINT AS time FROM events"""
    settings = {"query": query, "backfill": [history], "backfill_with": ["user=who"]}
    for again in ({}, {"reread_from": "2000-01-01"}):
        summary = site.run(**settings, **again)
        assert (summary["rejected"], summary["filtered"]) == (2, 1)
        assert [row[:2] for row in site.stored()] == [("ann", "a"), ("bob", "a"), ("bob", "b")]


def test_a_change_feeds_delete_withdraws_the_link(site):
    def change(op, user):
        row = {"before": event(user, "a"), "after": None} if op == "d" else {"before": None, "after": event(user, "a")}
        return row | {"op": op, "source": {"ts_ms": (T0 + 9) * 1000}, "ts_ms": (T0 + 10) * 1000}

    site.send([change("r", "ann"), change("c", "bob"), change("d", "bob"), None])
    assert site.run()["links"] == 1
    assert site.stored()[0] == ("ann", "a", T0 * 10**9)
