import logging

import pytest

from tests.live.broker import kafka, real_kafka  # noqa: F401
from tests.live.support import Site


@pytest.fixture
def site(kafka, tmp_path):  # noqa: F811
    return Site(kafka, tmp_path)


@pytest.fixture
def real_site(real_kafka, tmp_path):  # noqa: F811
    return Site(real_kafka, tmp_path)


@pytest.fixture(autouse=True)
def _logs_are_captured(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("firstlight"), "handlers", [])  # a command run in this process sets its own
    caplog.set_level(logging.DEBUG, "firstlight")
