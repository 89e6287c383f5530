import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from firstlight.state.stats.bootstrap import Degrees, LargestSurprisal, SampledBootstrap
from firstlight.state.stats.surprisal import surprisal
from tests import naive


def test_the_papers_example():
    assert surprisal(283, 59, 0.005) == pytest.approx(171.669, abs=5e-4)


@given(st.integers(1, 300), st.floats(0, 1), st.sampled_from([1, 50, 3000, 50_000, 99_000]))
def test_equals_exact_arithmetic(links, share, in_100_000):
    found, p = round(share * links), Fraction(in_100_000, 100_000)
    assert surprisal(links, found, float(p)) == pytest.approx(naive.surprisal(links, found, p), rel=1e-9, abs=1e-10)


@pytest.mark.parametrize(("links", "found"), [(200, 150), (1000, 400), (2000, 2000)])
def test_is_right_where_the_tail_underflows(links, found):
    right = naive.surprisal(links, found, Fraction(1, 1000))
    assert right > 745
    assert surprisal(links, found, 0.001) == pytest.approx(right, rel=1e-12)


@pytest.mark.parametrize("found", [99_000, 100_000, 102_000])
def test_is_right_for_a_user_with_millions_of_links(found):
    assert surprisal(20_000_000, found, 0.005) == pytest.approx(-stats.binom.logsf(found - 1, 20_000_000, 0.005), 1e-6)


def test_exact_form_equals_a_sum_over_every_outcome():
    links, p = [1, 3, 3, 6], 0.3
    chances = {}
    for found in itertools.product(*(range(each + 1) for each in links)):
        largest = round(max(map(naive.surprisal, links, found, [p] * 4)), 9)
        chances[largest] = chances.get(largest, 0) + math.prod(stats.binom.pmf(found, links, p))
    values = sorted(chances)
    exact = LargestSurprisal(Degrees.of(np.array(links)), p)
    assert exact.mean == pytest.approx(sum(value * chance for value, chance in chances.items()))
    for level in (0.5, 0.9, 0.99):
        reached = np.searchsorted(np.cumsum([chances[value] for value in values]), level)
        assert exact.quantile(level) == pytest.approx(values[reached])


@pytest.mark.parametrize(("users", "spread", "p"), [(30, 1.0, 0.2), (5000, 1.5, 0.005), (200_000, 0.5, 0.001)])
def test_exact_form_agrees_with_the_sampled_one(users, spread, p):
    degrees = Degrees.of(np.ceil(np.random.default_rng(0).lognormal(1, spread, users)).astype(np.int32))
    exact, sampled = LargestSurprisal(degrees, p), SampledBootstrap(degrees, p, ranks=20)
    largest = sampled.top[:, 0]
    assert len(largest) == 10_000
    assert sampled.threshold == pytest.approx(exact.mean, abs=4 * largest.std() / 100)
    assert (largest > exact.quantile(0.99)).mean() < 0.014
    assert (largest > exact.quantile(0.99) - 1e-6).mean() > 0.006
    assert sampled.null_level == pytest.approx(exact.users_above(sampled.threshold), abs=0.04)


def test_sampled_form_agrees_with_a_draw_for_every_user():
    rng, p = np.random.default_rng(1), 0.02
    links = np.ceil(rng.lognormal(2, 1, 400)).astype(np.int32)
    plain = -np.sort(stats.binom.logsf(rng.binomial(links, p, (2000, 400)) - 1, links, p))[:, :10]
    sampled = SampledBootstrap(Degrees.of(links), p, ranks=10)
    assert (abs(sampled.top.mean(0) - plain.mean(0)) < 5 * plain.std(0) / math.sqrt(2000)).all()
    assert np.array_equal(sampled.top, SampledBootstrap(Degrees.of(links), p, ranks=10).top)
    assert not np.array_equal(sampled.top, SampledBootstrap(Degrees.of(links), p, ranks=10, seed=1).top)


def test_histogram_leaves_out_users_without_links_and_keeps_giants():
    degrees = Degrees.of(np.array([0, 2, 2, 5_000_000, 1], np.int32))
    assert (degrees.degree.tolist(), degrees.users.tolist()) == ([1, 2, 5_000_000], [1, 2, 1])
