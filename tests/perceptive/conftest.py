import pytest

from tests.live.broker import kafka  # noqa: F401
from tests.perceptive.driver import Driver
from tests.perceptive.simulated import simulate


@pytest.fixture(scope="session")
def simulated():
    return simulate()


@pytest.fixture(scope="session")
def played(simulated):
    """The branch after the whole simulated log. Not to be advanced."""
    return Driver().play(simulated.log.rows(), simulated.awards.rows())
