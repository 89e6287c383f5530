"""Forecasts are the same on any number of shards, and little of them passes through one key."""

import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from firstlight.operators.engine.worker import Worker
from firstlight.operators.rising import measuring
from firstlight.operators.rising.learning import LearningStep
from firstlight.state.rising import usual
from tests.branches import support
from tests.rising.support import DAY_S, Run, days, scouted_log

LOG = scouted_log()


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr(usual, "EXAMPLES_PER_HORIZON", 20)


@pytest.fixture
def apart(monkeypatch):
    """As if each worker had a process of its own."""
    receive = Worker.receive
    monkeypatch.setattr(Worker, "receive", lambda *given: pickle.loads(pickle.dumps(receive(*given))))


def assert_same(run, other):
    assert_frame_equal(run.outcomes, other.outcomes, check_exact=True)
    assert run.alerts == other.alerts != []
    assert run.branch.describe(50) == other.branch.describe(50)


def test_a_restart_on_other_shards_changes_nothing(sampled, apart):
    past, future = pl.concat(days(LOG)[:40]), pl.concat(days(LOG)[40:])
    assert_same(
        Run(shards=3).feed_daily(past).restarted(past, shards=2).feed().feed_daily(future), Run().feed_daily(LOG)
    )


def test_late_links_and_removals_do_the_same_on_any_shards(apart):
    rng = np.random.default_rng(0)
    likes = [(*row, 5) for row in scouted_log(600).rows()]
    events = likes + [(user, item, time + 3000, None) for user, item, time, _ in likes[::9]]
    events = [events[n] for n in np.argsort([row[2] for row in events] + rng.normal(0, DAY_S / 2, len(events)))]
    runs = [support.Run(shards, "8d", horizon="3d", rising_probability=0.15) for shards in (1, 3)]
    for run in runs:
        for start in range(0, len(events), 150):
            run.tick(events[start : start + 150])
    assert_frame_equal(*(run.rising.outcomes() for run in runs), check_exact=True)
    one, three = ([alert for alert in run.alerts if alert["kind"] == "rising_item"] for run in runs)
    assert one == three != []


def test_the_model_is_given_a_bounded_sample_and_each_shard_holds_its_own(sampled, monkeypatch):
    sent, learn = [], LearningStep.__call__

    def counting(step, header, shards):
        sent.extend(len(news.new) for news in shards)
        return learn(step, header, shards)

    monkeypatch.setattr(LearningStep, "__call__", counting)
    run = Run(shards=4).feed(scouted_log(6000))
    forecasts = len(run.outcomes)
    assert 300 < sum(sent) < 700 < forecasts / 5  # twenty horizons
    assert max(len(shard.store) for shard in run.branch.item_shards) < 0.3 * forecasts


def test_an_error_on_a_shard_reaches_the_caller(apart, monkeypatch):
    monkeypatch.setattr(measuring, "placed", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Run(shards=2).feed(LOG)
