import numpy as np
import pytest

from firstlight.operators.engine.ticks import Mode
from firstlight.state.perceptive import dfa
from tests.perceptive import naive
from tests.perceptive.driver import Driver


def opinions(users=60, items=50):
    rng = np.random.default_rng(0)
    quality, noise = rng.normal(3, 0.9, items), rng.uniform(0.3, 1.5, users)
    return [
        (f"u{user}", f"i{item}", int(rng.integers(20)), float(np.clip(round(rng.normal(quality[item], spread)), 1, 5)))
        for user, spread in enumerate(noise)
        for item in rng.choice(items, rng.integers(10, items), replace=False)
    ]


def features(driver, user):
    return driver.branch.describe_user(user)["features"]


def test_dfa_agrees_with_antropy_on_its_windows(monkeypatch):
    import numba

    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)  # antropy would compile all it has on import
    from antropy import detrended_fluctuation
    from antropy.utils import _log_n

    rng = np.random.default_rng(0)
    for length in 80, 333, 2000:
        drifting = np.clip(np.round(3 + np.cumsum(rng.normal(0, 0.1, length)) + rng.normal(0, 1, length)), 1, 5)
        for series in rng.integers(1, 6, length), drifting:
            ours = dfa.exponent(series.astype(np.float32), _log_n(4, 0.1 * length, 1.2))
            assert ours == pytest.approx(detrended_fluctuation(series.astype(float)), abs=1e-6)


@pytest.mark.parametrize("length", [32, 50, 200, 100_003])
def test_dfa_windows_are_log_spaced_from_four_to_a_quarter(length):
    sizes = dfa.size_buffer()
    assert sizes[: dfa.window_sizes(length, sizes)].tolist() == sorted({*np.geomspace(4, length // 4, 10).round()})


def test_dfa_takes_a_users_ratings_in_time_order():
    rng = np.random.default_rng(0)
    series = np.repeat(rng.integers(1, 6, 40), 5).astype(np.float32)
    events = [("u", f"i{time}", int(time), series[time]) for time in rng.permutation(200)]
    expected = dfa.exponent(series, np.unique(np.geomspace(4, 50, 10).round().astype(np.int64)))
    assert Driver().play(events, (), ticks=7).table()["u"]["dfa"] == expected > 0.7


@pytest.mark.parametrize("ticks", [1, 25])
def test_reputations_equal_their_naive_twins_from_a_cold_or_a_warm_start(ticks):
    events = opinions()
    table = Driver().play(events, (), ticks).table()
    reputations, betas = (
        {user: row[name] for user, row in table.items()} for name in ("reputation", "beta_reputation")
    )
    assert reputations == pytest.approx(naive.correlation_reputation(events), abs=2e-4)
    assert betas == pytest.approx(naive.beta_reputation(events))


def test_too_few_ratings_give_missing_values():
    events = opinions() + [("two", f"i{n}", 1, 1 + 4 * n) for n in range(2)]
    events += [("few", f"i{n}", n, 1 + n % 5) for n in range(31)] + [("flat", f"i{n}", n, 4.1) for n in range(50)]
    driver = Driver().play(events, (), ticks=1)
    missing = {
        user: [name for name, value in features(driver, user).items() if value is None]
        for user in ("two", "few", "flat")
    }
    everything = ["dfa", "reputation", "beta_reputation"]
    assert missing == {"two": everything, "few": ["dfa"], "flat": everything}


def test_early_tops_count_every_item_as_perceptibility_counts_winners():
    events = opinions()
    driver = Driver().play(events, (), ticks=5)
    all_win = naive.perceptibility(events, [(f"i{n}", None) for n in range(50)], 0, 0.3)
    assert {user: features(driver, user)["early_tops"] / 50 for user in all_win} == {
        user: share for user, (share, _) in all_win.items()
    }


def test_no_feature_reads_an_award(simulated):
    events, awards = simulated.log.rows()[:40_000], simulated.awards.rows()
    drivers = [Driver() for _ in range(3)]
    others = [(f"film-{n}", None) for n in range(0, 1000, 7)]
    for start in range(0, len(events), 4000):
        for driver, given in zip(drivers, (awards, others, ()), strict=True):
            driver.tick(events[start : start + 4000], given)
        stored = [driver.branch._board.behaviour.features for driver in drivers]
        np.testing.assert_array_equal(stored[0], stored[1])
        np.testing.assert_array_equal(stored[0], stored[2])
    assert len({driver.status()["rewarded_items"] for driver in drivers}) == 3


def test_tied_ratings_give_the_same_features_however_they_arrive():
    events = opinions()
    forwards, backwards = Driver(), Driver()
    forwards.tick(events, last=True)
    for start in range(0, len(events), 37):
        backwards.tick(events[::-1][start : start + 37], mode=Mode.HOLD)
    backwards.tick(last=True)
    assert all(features(forwards, user) == features(backwards, user) for user in forwards.table())


def test_a_user_is_refreshed_when_their_ratings_have_grown_by_the_share_or_on_request():
    driver = Driver(rescore_growth=0.5)
    driver.tick(opinions() + [("u", f"i{n}", n, 1 + n % 5) for n in range(10)])
    before = driver.table()["u"]["beta_reputation"]
    driver.tick([("u", f"i{n}", n, 5) for n in range(10, 14)])
    assert driver.table()["u"]["beta_reputation"] == before
    assert features(driver, "u")["degree"] == 14
    driver.tick([("u", "i14", 14, 1)])
    assert driver.table()["u"]["beta_reputation"] == features(driver, "u")["beta_reputation"] != before
