import sys

import numpy as np
import pytest

from firstlight.state.native.arrays import give_back, grown


@pytest.mark.skipif(sys.platform != "linux", reason="only there do pages that were given back read as zeros")
def test_only_the_rows_that_are_given_back_lose_their_memory():
    column = grown(np.zeros(0, np.int64), 3_000_000, fill=7)
    give_back(column, 700_001, 2_500_003)
    assert (column[:700_001] == 7).all()
    assert (column[2_500_003:] == 7).all()
    assert np.count_nonzero(column == 0) > 1_500_000
