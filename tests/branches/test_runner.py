"""A branch's thread, and the merging of the ticks that wait for it."""

import threading

from hypothesis import given
from hypothesis import strategies as st

from firstlight.operators.branches.merging import merged
from firstlight.operators.engine.graph import Engine
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.tie_break import tie_hashes
from firstlight.state.links.events import Subjects
from tests.branches.support import Run, likes

EVENTS = st.tuples(st.sampled_from("abcd"), st.sampled_from("xy"), st.integers(1, 9), st.sampled_from([5, 4, None]))


class Recorder:
    """A branch that keeps its ticks, and finishes none until it is let go."""

    name, max_rating = "recorder", 5.0

    def __init__(self):
        self.ticks, self.let_go = [], threading.Event()

    def restore(self, model, tracker):
        pass

    def advance(self, tick):
        assert self.let_go.wait(60)
        self.ticks.append(tick)
        return []


def recorded():
    run, recorder = Run(), Recorder()
    run.engine = Engine(ScoringSettings(), 1, [recorder], live=True)
    return run, recorder


def rows(half):
    return set(zip(*(column.tolist() for column in (half.user, half.item, half.time_ns, half.rating)), strict=True))


@given(st.lists(st.lists(EVENTS, max_size=6), min_size=2, max_size=8))
def test_merged_ticks_have_the_same_net_effect(batches):
    run, recorder = recorded()
    recorder.let_go.set()
    for batch in batches:
        run.tick(batch)
    run.engine.close()

    def states(ticks):
        held = set()
        for tick in ticks:
            removed, added = tick.rating_changes.removed, tick.rating_changes.added
            assert not len(removed) or rows(removed) <= held
            held = (held - rows(removed) if len(removed) else held) | (rows(added) if len(added) else set())
            assert len({row[:2] for row in held}) == len(held)
            order = list(zip(added.time_ns, tie_hashes(tick.users, added.user, tick.items, added.item), strict=True))
            assert order == sorted(order)
            yield tick.number, held

    apart, together = dict(states(recorder.ticks)), dict(states(merged(recorder.ticks)))
    assert together == {len(batches): apart[len(batches)]}


def test_an_erasure_waits_for_a_branch_that_trails_and_its_thread_ends():
    run, recorder = recorded()
    run.tick(likes("x", 1), settle=False)
    run.tick(erase=Subjects(users=frozenset("a")), settle=False)
    assert all(run.tick(settle=False).outcome.erasing for _ in range(5))
    recorder.let_go.set()
    assert not run.tick().tick().outcome.erasing
    own = [thread for thread in threading.enumerate() if thread.name.startswith("recorder")]
    run.engine.close()
    assert own
    assert not any(thread.is_alive() for thread in own)
