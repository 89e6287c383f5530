import numpy as np
import pytest

from firstlight.state.ids.interner import Interner
from firstlight.state.ids.texts import Texts
from firstlight.state.ids.tie_break import in_order, tie_hashes
from firstlight.state.links.events import Numbered
from firstlight.state.rising import ordering
from firstlight.state.rising.ordering import LinkQueue


def rows(links):
    return list(zip(links.time_ns.tolist(), links.user.tolist(), links.item.tolist(), strict=True))


def numbered(*links):
    time, user, item = np.array(links).T
    return Numbered(user.astype(np.uint32), item.astype(np.uint32), time)


@pytest.mark.parametrize("times", [1, 7, 900, 10**9])
def test_links_leave_by_time_and_hash_in_whole_timestamps(times, monkeypatch):
    monkeypatch.setattr(ordering, "_SLICE_LINKS", 100)
    rng, users, items, queue = np.random.default_rng(0), Interner(), Interner(), LinkQueue()
    user = users.intern(Texts.of(f"u{n // 50}" for n in range(3000)))
    item = items.intern(Texts.of(f"i{n % 50}" for n in range(3000)))
    links = Numbered(user, item, rng.integers(times, size=3000))
    for batch in np.split(rng.permutation(3000), 6):
        queue.put(in_order(links.take(batch), users, items))
    due = list(queue.take(times // 2, users, items))
    slices = due + list(queue.take(times, users, items))

    assert sum(map(len, due)) == (links.time_ns <= times // 2).sum()
    assert rows(Numbered.join(slices)) == rows(
        links.take(np.lexsort((tie_hashes(users, user, items, item), links.time_ns)))
    )
    assert sum(len(set(each.time_ns)) for each in slices) == len(set(links.time_ns))


def test_withdrawn_links_never_leave_and_do_not_pile_up():
    queue, names = LinkQueue(), Interner()
    names.intern(Texts.of(map(str, range(10))))
    queue.put(numbered(*((time, time, 9) for time in range(9))))
    for _ in range(100):
        queue.put(numbered((5, 0, 1)))
        queue.withdraw(numbered((5, 0, 1)))
        assert len(queue) < 20
    queue.put(numbered((5, 0, 1)))
    queue.withdraw(numbered((5, 5, 9)))
    assert rows(Numbered.join(list(queue.take(6, names, names))))[4:] == [(4, 4, 9), (5, 0, 1), (6, 6, 9)]
