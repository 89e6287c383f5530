"""Event types and unfitting settings in a live run."""

import pytest

from firstlight.state.errors import FirstlightError
from tests.live.support import T0, event


def test_an_unclear_type_stops_the_run_and_nothing_is_lost_once_it_is_settled(site):
    site.send([event(f"u{number}", "a", action="like") for number in range(30)])
    site.send([event("u0", "a", T0 + 1, action="unlike"), event("u1", "a", T0 + 1, action="delete")])
    with pytest.raises(FirstlightError, match="--remove-type 'delete'"):
        site.run()
    summary = site.run(remove_type=["delete"])
    assert (summary["events"], summary["links"]) == (32, 28)
    assert summary["event_types"]["delete"] == {"records": 1, "taken_as": "removal"}


def test_a_duration_as_since_is_refused_and_loses_nothing(site):
    site.send([event(f"u{number}", "a") for number in range(30)])
    with pytest.raises(FirstlightError, match="--since 365d counts from 1970"):
        site.run(since="365d")
    assert site.run()["links"] == 30
