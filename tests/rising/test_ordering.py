import numpy as np

from firstlight.state.links.events import Numbered
from firstlight.state.rising.ordering import LinkQueue


def rows(links):
    return list(zip(links.time_ns.tolist(), links.user.tolist(), links.item.tolist(), strict=True))


def numbered(*links):
    time, user, item = np.array(links).T
    return Numbered(user.astype(np.uint32), item.astype(np.uint32), time)


def test_links_leave_in_time_order_once_they_are_due():
    times, queue = np.random.default_rng(0).permutation(3000), LinkQueue()
    for batch in np.split(times, 6):
        queue.put(numbered(*((time, time, 0) for time in batch)))
    assert queue.take(999).user.tolist() == list(range(1000))
    assert queue.take(10**9).user.tolist() == list(range(1000, 3000))


def test_withdrawn_links_never_leave_and_do_not_pile_up():
    queue = LinkQueue()
    queue.put(numbered(*((time, time, 9) for time in range(9))))
    for _ in range(100):
        queue.put(numbered((5, 0, 1)))
        queue.withdraw(numbered((5, 0, 1)))
        assert len(queue) < 20
    queue.put(numbered((5, 0, 1)))
    queue.withdraw(numbered((5, 5, 9)))
    assert rows(queue.take(6))[4:] == [(4, 4, 9), (5, 0, 1), (6, 6, 9)]
