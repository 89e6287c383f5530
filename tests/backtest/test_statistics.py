import numpy as np
import pytest
from scipy.stats import binomtest, kstest

from firstlight.backtesting.forecasts import average_precisions
from firstlight.backtesting.horizon import choose_horizon
from firstlight.backtesting.intervals import GROUPS, SHARES, jackknife, lift, proportion
from firstlight.backtesting.peers import Peers
from firstlight.state.stats.shuffles import Hits, blocks_of, shuffled
from firstlight.state.stats.sittings import number_sittings
from firstlight.state.stats.trending import NO_ITEM, trending
from tests.backtest.logs import index_from, table

LINKS, USERS = 4000, 300


def drifting_links(rng):
    """Users come and go, and hits are ten times likelier at the start: timing, and no skill."""
    times = np.arange(LINKS)
    users = ((times * USERS // LINKS + rng.integers(0, 40, LINKS)) % USERS).astype(np.uint32)
    return users, times, rng.random(LINKS) < np.where(times < 400, 0.3, 0.03)


def p_value(users, times, hit, rng):
    return Hits.of(users, hit, blocks_of(times)).p_value(199, rng)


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


def test_a_sitting_ends_at_its_users_pause_of_over_half_an_hour():
    users, minutes = np.array([0, 1, 0, 0, 1, 0]), np.array([0, 1, 30, 60, 61, 91])
    sittings = number_sittings(users, minutes * 60 * 10**9)
    assert (sittings.of_link.tolist(), sittings.first_link.tolist()) == ([0, 1, 0, 0, 2, 3], [0, 1, 4, 5])


def random_index(rng, links):
    items = np.minimum(rng.geometric(0.05, links), 60) + np.arange(links) // 8
    rows = zip(range(links), items.tolist(), np.sort(rng.integers(0, links // 2, links)).tolist(), strict=True)
    return index_from(table(*((f"u{user}", f"i{item}", time) for user, item, time in rows)))


@pytest.mark.parametrize("repeats", [False, True])
def test_the_trending_list_takes_the_small_items_with_the_most_recent_links(repeats):
    rng = np.random.default_rng(0)
    index, window_ns = random_index(rng, 2000), 40 * 10**9
    moments_ns = np.sort(rng.choice(index.time_ns[::20], 400))
    taken, every = trending(index, moments_ns, window_ns, 6, repeats), np.arange(len(index.items))
    for row, moment_ns in enumerate(moments_ns):
        degree = index.degree_at(every, moment_ns)
        recent = (degree - index.degree_at(every, moment_ns - window_ns)) * (degree <= 6)
        gone = taken[:row][moments_ns[:row] == moment_ns] if repeats else taken[:row]
        recent[gone[gone != NO_ITEM]] = 0
        assert recent[taken[row]] == recent.max() > 0 if taken[row] != NO_ITEM else not recent.any()


def test_a_hit_outgrows_nine_tenths_of_the_items_that_were_as_small_at_the_time():
    # Items grow ten times as much in the later half, and every tenth one does better than its neighbours.
    sizes = [(1 + (item % 10 == 0)) * (10 if item >= 400 else 1) for item in range(800)]
    rows = ((f"u{k}", f"i{item}", 100 * item + k) for item, size in enumerate(sizes) for k in range(1 + size))
    index = index_from(table(*rows))
    peers = Peers(index, np.zeros(800, np.int64), index.item, index.time_ns, 50 * 10**9)
    firsts = index.place == 1
    assert np.flatnonzero(peers.own.hit[firsts]).tolist() == list(range(0, 800, 10))
    assert peers.own.chance[firsts] == pytest.approx(0.1)
    assert not peers.grade(index.item[firsts], index.time_ns[firsts] + 60 * 10**9).hit.any()


def test_an_item_of_a_busy_category_is_no_hit_for_that_alone():
    rows = ((f"u{k}", f"i{item}", 100 * item + k) for item in range(4000) for k in range(2 if item % 20 else 9))
    index = index_from(table(*rows))
    busy, firsts = np.arange(4000) % 20 == 0, index.place == 1
    for category, hits in ((np.zeros(4000, np.int64), 200), (1 + busy, 0)):
        peers = Peers(index, category, index.item, index.time_ns, 50 * 10**9)
        assert peers.grade(index.item, index.time_ns).hit[firsts].sum() == peers.own.hit[firsts].sum() == hits


@pytest.mark.parametrize("sharing", ["items", "sittings", "users"])
def test_the_interval_of_a_lift_holds_1_when_rows_share_their_luck(sharing):
    rng, rows, covered = np.random.default_rng(0), np.arange(600), []
    by = {"items": rows, "sittings": rows, "users": rows} | {sharing: rows // 15}
    for _ in range(300):
        hit = rng.random(600) < rng.beta(0.3, 2.7, 40)[rows // 15]
        estimate = lift(hit, np.full(600, 0.1), **by)
        covered.append(estimate["low"] < 1 < estimate["high"])
    assert 0.9 < np.mean(covered) < 0.995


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
    assert choose_horizon(index_from(table(*links))) == horizon
