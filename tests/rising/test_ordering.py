import numpy as np
import pytest

from firstlight.state.ids.interner import Interner
from firstlight.state.ids.texts import Texts
from firstlight.state.ids.tie_break import tie_hashes
from firstlight.state.links.events import Numbered
from firstlight.state.rising import ordering
from firstlight.state.rising.ordering import LinkQueue, at_earliest


def rows(links):
    return list(zip(links.time_ns.tolist(), links.user.tolist(), links.item.tolist(), strict=True))


def numbered(*links):
    time, user, item = np.array(links).T
    return Numbered(user.astype(np.uint32), item.astype(np.uint32), time)


@pytest.mark.parametrize("times", [1, 7, 900, 10**9])
def test_links_leave_by_time_and_lot_in_whole_timestamps(times, monkeypatch):
    monkeypatch.setattr(ordering, "_SLICE_LINKS", 100)
    rng, users, items, queue = np.random.default_rng(0), Interner(), Interner(), LinkQueue()
    user = users.intern(Texts.of(f"u{n // 50}" for n in range(3000)))
    item = items.intern(Texts.of(f"i{n % 50}" for n in range(3000)))
    links = Numbered(user, item, rng.integers(times, size=3000))
    for batch in np.split(rng.permutation(3000), 6):
        queue.put(links.take(batch))
    due = list(queue.take(times // 2, users, items))
    slices = due + list(queue.take(times, users, items))

    assert sum(map(len, due)) == (links.time_ns <= times // 2).sum()
    assert rows(Numbered.join(slices)) == rows(
        links.take(np.lexsort((tie_hashes(users, user, items, item), links.time_ns)))
    )
    assert sum(len(set(each.time_ns)) for each in slices) == len(set(links.time_ns))


def test_a_moved_link_takes_its_earliest_time():
    links, moved = numbered((9, 0, 1), (9, 1, 0), (9, 7, 7)), numbered((5, 0, 1), (2, 0, 1), (4, 0, 1), (1, 3, 3))
    assert rows(at_earliest(links, moved)) == [(2, 0, 1), (9, 1, 0), (9, 7, 7)]
