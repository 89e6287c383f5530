from tests.live.support import crowd, feat, until
from tests.live.test_flow import freeze


def test_the_status_counts_held_events_and_then_has_the_growth_threshold(site):
    def metric(name):
        return status.registry.get_sample_value(f"firstlight_{name}")

    site.send(crowd())
    site.send(feat("seer"), partition=1)
    thaws = []
    with site.running(lambda status: thaws.append(freeze(status, (site.topic, 1))), False) as status:
        until(lambda: status.summary()["held"] == len(crowd()), 300)
        assert (metric("held_events"), metric("growth_threshold")) == (len(crowd()), None)
        thaws[0]()
        until(lambda: not status.readiness())
        assert status.summary()["held"] == metric("held_events") == 0
        assert metric("growth_threshold") == status.totals.growth_threshold > 0
