"""A live run must not stop to compile a kernel when its first alert, removal or erasure comes."""

import subprocess
import sys

_SCRIPT = """
import gc, numba
from firstlight.jobs.warm_up import warm_up
from firstlight.operators.engine.graph import Engine
from firstlight.operators.settings import ScoringSettings
from firstlight.state.links.events import Subjects
from tests.core.logs import tick_of, town

def loaded():
    kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
    return {(each.__name__, signature) for each in kernels for signature in each.overloads}

warm_up(scoring := ScoringSettings(retain="1y"))
before, engine, rows = loaded(), Engine(scoring, live=True), town()
end_s = rows[-1][2]
ticks = [
    tick_of(rows),
    tick_of([("scout", "new", end_s)]),
    tick_of([(*row[:2], end_s, True) for row in rows[:50]]),
    tick_of([], now_ns=end_s * 10**9, erase=Subjects(frozenset(["u1"]), frozenset(["i5"]))),
    *[tick_of([], now_ns=end_s * 11 * 10**8)] * 3,
]
print(sorted({alert["kind"] for tick in ticks for alert in engine.advance(tick).alerts}), loaded() - before)
"""


def test_no_kernel_is_first_needed_after_the_warm_up():
    assert subprocess.check_output([sys.executable, "-c", _SCRIPT], text=True) == "['discoverer', 'pick'] set()\n"
