"""What a replay imports is most of a small one's time."""

import subprocess
import sys

import polars as pl

from tests.core.logs import town

_SCRIPT = """
import sys
from firstlight.cli.main import cli
from firstlight.jobs import replay

def reading(*arguments, make=replay.Reading, **options):
    print("before reading:", {"numba", "bytewax"} & sys.modules.keys())
    return make(*arguments, **options)

replay.Reading = reading
cli(sys.argv[1:], standalone_mode=False)
print("at the end:", {"scipy.linalg", "river", "pandas", "plotly", "confluent_kafka"} & sys.modules.keys())
"""


def test_a_replay_reads_while_numba_loads_and_imports_nothing_that_it_does_not_use(tmp_path):
    pl.DataFrame(town(), ["user", "item", "timestamp"], orient="row").write_csv(tmp_path / "log.csv")
    command = [sys.executable, "-c", _SCRIPT, "replay", tmp_path / "log.csv", "--out", tmp_path / "out"]
    subprocess.run(command, check=True)  # compiling imports all of numba
    said = subprocess.check_output(command, text=True).splitlines()
    assert (said[0], said[-1]) == ("before reading: set()", "at the end: set()")
