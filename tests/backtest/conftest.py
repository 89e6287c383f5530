import pytest

from firstlight import backtest
from tests.backtest.logs import skilled_log


@pytest.fixture(scope="session")
def tested():
    return backtest(skilled_log(), ticks=20)
