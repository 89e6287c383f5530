"""A detector and a run take up each other's state folders."""

import pytest

from firstlight import Detector, FirstlightError
from tests.live.support import T0, event


def test_a_run_carries_on_from_a_detector_and_a_detector_from_the_run(site):
    detector = Detector()
    for number in range(30):
        detector.add(f"u{number}", "a", T0)
    detector.save(site.state)
    site.send([event(f"u{number}", "b") for number in range(20)])
    assert site.run()["links"] == 50
    loaded = Detector.load(site.state)
    assert loaded.status()["links"] == 50
    with pytest.raises(FirstlightError, match="belongs to a run"):
        loaded.save(site.state, overwrite=True)
