import numpy as np
import pytest
from scipy.stats import binomtest, kstest

from firstlight.backtesting.forecasts import average_precisions
from firstlight.backtesting.horizon import choose_horizon
from firstlight.backtesting.intervals import GROUPS, SHARES, jackknife, proportion
from firstlight.state.stats.shuffles import blocks_of, concentration, shuffled
from tests.backtest.logs import ledger_from, table

LINKS, USERS = 4000, 300


def drifting_links(rng):
    """Users come and go, and hits are ten times likelier at the start: timing, and no skill."""
    times = np.arange(LINKS)
    users = ((times * USERS // LINKS + rng.integers(0, 40, LINKS)) % USERS).astype(np.uint32)
    return users, times, rng.random(LINKS) < np.where(times < 400, 0.3, 0.03)


def p_value(users, times, hit, rng):
    return concentration(users, times, hit, np.full(USERS, 5), 199, rng).p_value


def test_p_values_are_uniform_when_timing_is_all_there_is():
    rng = np.random.default_rng(0)
    p_values = np.array([p_value(*drifting_links(rng), rng) for _ in range(300)])
    assert kstest(p_values, "uniform").pvalue > 0.01
    assert np.mean(p_values <= 0.05) < 0.08


def test_the_same_links_look_skilled_if_timing_is_ignored():
    rng = np.random.default_rng(0)
    users, times, hit = drifting_links(rng)
    assert p_value(users, np.zeros_like(times), hit, rng) == 1 / 200


def test_one_skilled_user_is_enough():
    rng = np.random.default_rng(0)
    users, times, hit = drifting_links(rng)
    users[np.flatnonzero(hit)[-80::8]] = 7
    assert p_value(users, times, hit, rng) == 1 / 200


def test_a_shuffle_keeps_each_blocks_users_and_never_parts_a_timestamp():
    rng = np.random.default_rng(0)
    times, users = np.sort(rng.integers(0, 60, 2000)), np.arange(2000, dtype=np.uint32)
    bounds = blocks_of(times)
    dealt = shuffled(users, bounds, rng)
    assert len(bounds) > 20
    assert (times[bounds[1:-1]] > times[bounds[1:-1] - 1]).all()
    assert (np.concatenate([np.sort(block) for block in np.split(dealt, bounds)]) == users).all()
    assert np.mean(dealt == users) < 0.05


def test_average_precision_agrees_with_its_definition_with_ties_and_groups_left_out():
    rng = np.random.default_rng(0)
    score, group = rng.integers(0, 12, 400).astype(float), np.arange(400) % GROUPS
    hit = rng.random(400) < score / 30
    for counted, precision in zip(SHARES[:, group] > 0, average_precisions(score, hit, group), strict=True):
        at_each_hit = [hit[counted & (score >= level)].mean() for level in score[counted & hit]]
        assert precision == pytest.approx(np.mean(at_each_hit))


def test_jackknife_intervals_cover_the_truth_19_times_in_20():
    samples = np.random.default_rng(0).exponential(3, (1000, GROUPS, 10)).mean(axis=2)
    intervals = [jackknife(SHARES @ sample / SHARES.sum(axis=1)) for sample in samples]
    assert np.mean([each["low"] < 3 < each["high"] for each in intervals]) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("successes", [0, 7, 30])
def test_proportions_have_the_exact_interval(successes):
    estimate = proportion(successes, 30)
    assert (estimate["low"], estimate["high"]) == pytest.approx(tuple(binomtest(successes, 30).proportion_ci()))


@pytest.mark.parametrize(("gap_s", "horizon"), [(1, "3d"), (86_400, "7d"), (100 * 86_400, "90d")])
def test_the_horizon_follows_the_items_lifetimes_within_the_logs_span(gap_s, horizon):
    links = ((f"u{user}", f"i{item}", item * 86_400 + user * gap_s) for item in range(400) for user in range(10))
    assert choose_horizon(ledger_from(table(*links))) == horizon
