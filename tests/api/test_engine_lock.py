import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from firstlight.queries.engine_lock import EngineLock


@pytest.mark.parametrize("wait", [True, False])
def test_readers_and_ticks_never_overlap_and_neither_starves_the_other(wait):
    lock, inside, order, done = EngineLock(), [], [], threading.Event()

    def work(who):
        inside.append(who)
        time.sleep(0.002)
        assert inside == [who]
        order.append(inside.pop())

    def read():
        while not done.is_set():
            with lock.at_rest():
                work("r")

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for _ in range(100):
                while not lock.begin_tick(wait):
                    time.sleep(0.0005)
                work("t")
                lock.end_tick()
        finally:
            done.set()
            lock.end_tick()
    assert [reader.result() for reader in readers] == [None] * 3
    assert 30 < order.count("r") < 1000
