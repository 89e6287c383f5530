import pytest

from firstlight.state.errors import FirstlightError
from firstlight.state.links.events import EARLIEST_NS
from firstlight.stream.formats.awards import decode_awards, read_awards
from firstlight.stream.formats.settings import ReadSettings
from tests.formats.support import SECOND, utc


@pytest.mark.parametrize(
    ("text", "settings", "times"),
    [
        ("item,timestamp\n007,-1260230400\n7,4000000000\n", {}, [-1260230400 * SECOND, 4000000000 * SECOND]),
        ("movieId;Award date\n007;1929-05-16\n\n7;\n", {}, [utc(1929, 5, 16), EARLIEST_NS]),
        ("item\n007\n7\n", {"item": "film", "columns": "a,b"}, [EARLIEST_NS] * 2),
        ("thing,step\n007,0\n7,2\n", {"item": "thing", "time": "step", "time_unit": "h"}, [0, 7200 * SECOND]),
        ("item,date\n007,1929-05-16\n7,\n", {"time_format": "%m %d, %Y"}, [utc(1929, 5, 16), EARLIEST_NS]),
        ("item,ts\n007,1000000000\n7,\n", {"time_unit": "ms"}, [10**9 * SECOND, EARLIEST_NS]),
        ('{"item": "007", "date": "2040-01-01"}\n{"item": 7}\n', {}, [utc(2040, 1, 1), EARLIEST_NS]),
    ],
)
def test_awards_may_be_undated_old_or_still_to_come(saved, text, settings, times):
    awards = read_awards(saved(text), ReadSettings(**settings))
    assert (awards.item.to_list(), awards.time_ns.tolist()) == (["007", "7"], times)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,date\na,2020-01-01\nb,soon\n", "line 3"),
        ("item,date\n,2020-01-01\n", "no item"),
        ("item,year\na,1999\n", "1999"),
        ("007\n7\n", "header"),
        ("item\n", "no awards"),
    ],
)
def test_no_award_or_date_is_dropped_quietly(saved, text, message):
    with pytest.raises(FirstlightError, match=message):
        read_awards(saved(text), ReadSettings())


def test_values_may_differ_in_their_fields():
    values = [b'{"item": "007"}', b"junk", b'{"movie_id": 7, "date": "1929-05-16"}', b'{"item": 1, "date": "soon"}']
    found, rejects = decode_awards(values, ReadSettings())
    awards = list(zip(found.item.to_list(), found.time_ns, strict=True))
    assert awards == [("007", EARLIEST_NS), ("7", utc(1929, 5, 16))]
    assert [row for row, _ in rejects] == [1, 3]
