from types import SimpleNamespace

import pytest

from firstlight.state.links.events import Subjects
from firstlight.stream.live import erasure_slices


@pytest.mark.parametrize(
    ("user_s", "item_s", "most_ticks"), [(1e-6, 1e-6, 25), (0.002, 0.002, 600), (1e-6, 0.002, 200)]
)
def test_every_id_goes_once_in_short_ticks_whatever_it_costs(monkeypatch, user_s, item_s, most_ticks):
    now_s, ticks_s, taken = 0.0, [], []
    monkeypatch.setattr(erasure_slices, "time", SimpleNamespace(monotonic=lambda: now_s))
    subjects = Subjects(frozenset(map(str, range(2000))), frozenset(map(str, range(1000))))
    slices = erasure_slices.ErasureSlices()
    slices.begin(subjects)
    while slices:
        taken.append(some := slices.take())
        ticks_s.append(0.002 + user_s * len(some.users) + item_s * len(some.items))
        now_s += ticks_s[-1]
        slices.tick_finished()
    assert sorted(user for some in taken for user in some.users) == sorted(subjects.users)
    assert sorted(item for some in taken for item in some.items) == sorted(subjects.items)
    assert max(ticks_s) < 0.02
    assert len(ticks_s) <= most_ticks
