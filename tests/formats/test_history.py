"""History and the topic each have their own mapping."""

import pytest

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats.settings import ReadSettings
from firstlight.stream.live.backfill import Backfill
from tests.formats.support import SECOND, T, triples

TOPIC = {"user": "from.uid", "time": "@record", "event_type": ("like",), "event_field": "kind", "category": "tag"}


def history(path, *own, **topic):
    backfill = Backfill([str(path)], ReadSettings(**topic), False, (), own)
    return [event for chunk in backfill.chunks() for event in triples(chunk.events)]


@pytest.mark.parametrize("topic", [TOPIC, {"query": "SELECT did AS user FROM events"}])
def test_history_needs_none_of_the_topics_fields(saved, topic):
    assert history(saved(f"user_id,item,ts\na,x,{T}\n"), **topic) == [("a", "x", T * SECOND)]


def test_those_that_it_has_apply_to_it(saved):
    path = saved(f"user_id,from.uid,item,ts,kind\na,b,x,{T},like\nc,d,x,{T},view\n")
    assert history(path, **TOPIC) == [("b", "x", T * SECOND)]


def test_it_may_have_settings_of_its_own(saved):
    path = saved("who,item,day,kind\na,x,11/14/2023 22:13:20,fav\nb,x,11/14/2023 22:13:20,like\n")
    own = ["user=who", "time=day", "time-format=month-first", "event_type=fav"]
    assert history(path, *own, **TOPIC, time_unit="ms") == [("a", "x", T * SECOND)]
    assert len(history(path, "query=SELECT who AS user, item, day AS time FROM events", **TOPIC)) == 2


@pytest.mark.parametrize(("own", "message"), [("usr=a", "'usr' is not"), ("user=a", "no 'a'"), ("time_unit=y", "'y'")])
def test_a_wrong_setting_of_its_own_is_named(saved, own, message):
    with pytest.raises(FirstlightError, match=message):
        history(saved(f"user,item,ts\na,x,{T}\n"), own)
