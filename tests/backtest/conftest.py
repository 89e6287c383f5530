import pytest

from firstlight.backtesting.run import backtest
from tests.backtest.logs import skilled_log


@pytest.fixture(scope="session")
def tested():
    return backtest(skilled_log(), shuffles=2, ticks=20)
