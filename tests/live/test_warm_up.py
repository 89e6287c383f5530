"""A live run must not stop to compile a kernel when its first alert, removal or erasure comes, or a table grows."""

import subprocess
import sys

import pytest

_SCRIPT = """
import gc, numba, sys
from firstlight.jobs.warm_up import warm_up
from firstlight.operators.engine import wire
from firstlight.operators.engine.graph import Engine
from firstlight.operators.settings import ScoringSettings
from firstlight.state.links.events import Subjects
from tests.core.logs import tick_of, town

def loaded():
    kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
    return {(each.__name__, signature) for each in kernels for signature in each.overloads}

warm_up(engine := Engine(ScoringSettings(retain="1y"), int(sys.argv[1]), live=True))
before, rows = loaded(), town()
end_s = rows[-1][2]
ticks = [
    tick_of(rows),
    tick_of([("scout", "new", end_s)]),
    tick_of([(*row[:2], end_s, True) for row in rows[:50]]),
    tick_of([], now_ns=end_s * 10**9, erase=Subjects(frozenset(["u1"]), frozenset(["i5"]))),
    tick_of([(f"late-{n}", f"late-{n // 2}", end_s + n) for n in range(100_000)]),
    *[tick_of([], now_ns=end_s * 11 * 10**8)] * 3,
]
if engine.shards > 1:
    wire.dumps(ticks[0].events.take(ticks[0].events.time_ns.argsort()))
print(sorted({alert["kind"] for tick in ticks for alert in engine.advance(tick).alerts}), loaded() - before)
"""


@pytest.mark.parametrize("shards", ["1", "3"])
def test_no_kernel_is_first_needed_after_the_warm_up(shards):
    said = subprocess.check_output([sys.executable, "-c", _SCRIPT, shards], text=True)
    assert said == "['discoverer', 'pick'] set()\n"
