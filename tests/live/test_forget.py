from tests.live.support import T0, crowd, event, feat, firstlight, replayed


def traces(state, text):
    return [file.name for file in state.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def test_a_forgotten_user_is_resolved_and_leaves_no_trace(site):
    site.send([*crowd(), *feat("seer-1"), *feat("other", T0 + 98), event("seer-1", "a", "never")])
    with site.running():
        site.send([event("seer-1", "novelty", T0 + 500)])
        assert "another firstlight process" in firstlight("forget", "--user", "seer-1", "--state", site.state).output
    site.run()
    assert len(traces(site.state, "seer-1")) >= 3
    result = firstlight("forget", "--user", "seer-1", "--state", site.state)
    assert "Events erased: 16. Alerts erased: 2.\nAlerts resolved: 1." in result.output
    assert traces(site.state, "seer-1") == ["outbox.log"]
    firstlight("forget", "--user", "seer-1", "--state", site.state)  # as after a crash
    site.run()
    assert [status for user, status in site.story() if user == "seer-1"] == ["firing", "resolved"]
    assert site.alerts()[-1]["reason"] == "forgotten"
    assert traces(site.state, "seer-1") == traces(site.out, "seer-1") == []
    assert site.scores() == replayed(crowd() + feat("other", T0 + 98))
    assert len(site.rejects()) == 1


def test_a_forgotten_item_leaves_the_evidence_of_other_alerts(site):
    log = crowd() + feat("seer")
    site.send(log)
    site.run()
    item = site.alerts()[0]["evidence"]["items"][-1]["item"]
    assert "Events erased: 21." in firstlight("forget", "--item", item, "--state", site.state).output
    assert traces(site.state, f'"{item}"') == []
    site.run()
    assert site.scores() == replayed([each for each in log if each["item"] != item])
    assert site.story() == [("seer", "firing")]


def test_an_unknown_id_or_folder_is_said_so(site, tmp_path):
    site.run()
    assert "holds no event" in firstlight("forget", "--user", "nobody", "--state", site.state).output
    assert "not a state folder" in firstlight("forget", "--user", "u", "--state", tmp_path / "typo").output
    assert not (tmp_path / "typo").exists()
    assert "--user ID or --item ID" in firstlight("forget", "--state", site.state).output
