import polars as pl
import pytest
from playwright.sync_api import expect

import firstlight
from tests.api.rig import planted_log, served
from tests.browser import browser, page  # noqa: F401
from tests.live.broker import kafka  # noqa: F401

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def log():
    return planted_log()


@pytest.fixture(scope="session")
def replayed(log):
    return firstlight.replay(log)


@pytest.fixture(scope="session")
def features(log, tmp_path_factory):
    """Settings that turn on both side branches."""
    awards = tmp_path_factory.mktemp("awards") / "awards.csv"
    log.group_by("item").len().top_k(40, by=["len", "item"]).select(pl.col("item")).write_csv(awards)
    return {"awards": str(awards), "rising": True, "horizon": "30d", "perceptive_sample": 200}


@pytest.fixture(scope="module")
def busy(log, features):
    """An engine that has scored the whole log, with everything on. Tests must not feed it."""
    with served(**features) as rig:
        for part in log.iter_slices(3000):
            rig.play(part)
        rig.last = rig.play(log.clear(), last=True)
        yield rig
