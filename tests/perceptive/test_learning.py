import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from scipy import optimize, stats

from firstlight.operators.branches import saving
from firstlight.operators.perceptive import classifier
from firstlight.operators.perceptive.learner import Learner, LearnerState, _calibrate, _p_value
from firstlight.operators.perceptive.sampling import Split, StratifiedSample
from firstlight.state.perceptive.behaviour import FEATURES
from tests.perceptive.driver import Driver

MODELS = ["svm", "forest", "boosting"]


def population(size, share, seed=0):
    """Features in which one column tells who is high, and another is often missing."""
    rng = np.random.default_rng(seed)
    features = rng.uniform(1, 2, (size, len(FEATURES)))
    features[rng.random(size) < 0.3, 1] = np.nan
    return np.arange(size), features[:, 2] + rng.normal(0, share / 10, size) > 2 - share, features


def taught(model, users, high, features, seed=0, sample=1000):
    learner, split = Learner(model, "all", sample, seed), len(users) * 7 // 10
    learner.train(users[:split], high[:split], features.__getitem__)
    learner.validate(users[split:], high[split:], features.__getitem__)
    return learner


def reloaded(learner, model):
    copy = Learner(model, "all", 1000, 0)
    copy.restore(saving.load(saving.dump(learner=learner.state()), "learner", LearnerState))
    return copy


@pytest.mark.parametrize("model", MODELS)
def test_every_model_finds_a_rare_class_and_is_seeded(model):
    users, high, features = population(20_000, 0.02)
    learner = taught(model, users, high, features)
    assert learner.is_trusted
    assert learner.validation.precision > 8 * learner.validation.base_rate
    probabilities = learner.probabilities(features[:2000])
    assert probabilities.mean() == pytest.approx(0.02, abs=0.01)
    np.testing.assert_array_equal(probabilities, taught(model, users, high, features).probabilities(features[:2000]))
    assert (probabilities != taught(model, users, high, features, seed=1).probabilities(features[:2000])).any()


def test_labels_that_mean_nothing_earn_no_trust():
    for seed in range(20):
        users, high, features = population(2000, 0.05, seed)
        assert not taught("svm", users, np.random.default_rng(seed + 100).permutation(high), features).is_trusted


def test_a_training_round_looks_at_a_bounded_number_of_users():
    users, high, features = population(50_000, 0.05)
    seen = set()
    Learner("svm", "all", 500, 0).train(users, high, lambda asked: seen.update(asked) or features[asked])
    assert len(seen) <= 1000
    assert high[list(seen)].sum() >= 250


@pytest.mark.parametrize(("model", "most_bytes"), [("svm", 5000), ("boosting", 400_000)])
def test_a_saved_model_stops_growing(model, most_bytes, monkeypatch):
    monkeypatch.setattr(classifier, "MOST_KEPT_EXAMPLES", 3000)
    learner = Learner(model, "all", 1000, 0)
    for seed in range(12):
        users, high, features = population(1000, 0.2, seed)
        learner.train(users, high, features.__getitem__)
    assert len(saving.dump(learner=learner.state())) < most_bytes
    learner.trained_at = (12, 12)
    assert reloaded(learner, model).trained_at == ((12, 12) if model == "svm" else (0, 0))


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_goes_on_exactly_as_the_original(model):
    users, high, features = population(2000, 0.1)
    original = taught(model, users, high, features)
    copy = reloaded(original, model)
    assert copy.is_trusted
    np.testing.assert_array_equal(copy.probabilities(features[:200]), original.probabilities(features[:200]))
    users, high, features = population(2000, 0.2, seed=1)
    for learner in original, copy:
        learner.train(users, high, features.__getitem__)
    np.testing.assert_array_equal(copy.scores(features[:200]), original.scores(features[:200]))


def test_a_stratified_sample_weighs_the_classes_back_to_their_shares():
    high = np.arange(10_000) % 100 == 0
    sample = StratifiedSample.choose(np.arange(10_000), high, 400)
    assert (len(sample.users), sample.high.sum()) == (400, 100)
    assert sample.grade(np.ones(400, bool)).precision == pytest.approx(0.01)


def test_a_held_out_user_stays_held_out_as_others_join(simulated):
    driver, sides = Driver(), defaultdict(set)
    for part in simulated.log.iter_slices(20_000):
        driver.tick(part.rows())
        split = Split.of(driver.branch._board.ratings, seed=0)
        for side, users in split._asdict().items():
            sides[side].update(users.tolist())
    assert not sides["held_out"] & sides["learned_from"]
    assert len(sides["held_out"]) == pytest.approx(0.3 * 2000, rel=0.1)


def test_sparing_river_the_examples_beyond_the_margin_changes_no_weight():
    _, high, features = population(3000, 0.3)
    spared, whole = classifier.Linear(), classifier.Linear()
    spared.learn(features - 1.5, high)
    classifier._teach(whole._model, features - 1.5, high.tolist())
    assert spared.state() == whole.state()


@pytest.mark.parametrize("noise", [0.01, 1, 100])
def test_the_validation_agrees_with_scipy(noise):
    rng = np.random.default_rng(0)
    high = rng.random(3000) < 0.05
    scores, sample = high + rng.normal(0, noise, 3000), StratifiedSample(np.arange(3000), high, np.ones(3000))
    table = stats.contingency.crosstab(high, scores > 0.5).count
    assert _p_value(high, scores > 0.5) == pytest.approx(stats.fisher_exact(table, "greater").pvalue, rel=1e-6)
    targets = np.where(high, (high.sum() + 1) / (high.sum() + 2), 1 / ((~high).sum() + 2))
    best = optimize.minimize(lambda x: np.sum(np.logaddexp(0, odds := x[0] * scores + x[1]) - targets * odds), [0, 0])
    assert _calibrate(scores, sample) == pytest.approx(tuple(best.x), rel=1e-3, abs=1e-5)


def test_a_split_for_samples_gives_those_of_the_whole_split(simulated):
    driver = Driver()
    driver.tick(simulated.log.rows())
    ratings = driver.branch._board.ratings
    high = np.arange(len(ratings.user_hashes)) % 50 == 0
    for whole, part in zip(
        Split.of(ratings, 3), Split.for_samples(ratings, ratings.users(), high, 100, 3), strict=True
    ):
        assert whole[:100].tolist() == part[:100].tolist()
        np.testing.assert_equal(*(tuple(StratifiedSample.choose(users, high[users], 100)) for users in (whole, part)))


def test_loading_river_leaves_out_scipy_stats_until_a_forest_needs_it():
    code = (
        "import sys; from firstlight.operators.perceptive.classifier import Linear, Trees; Linear()\n"
        "assert 'scipy.stats' not in sys.modules; Trees('forest', 0); import river.proba; river.proba.Gaussian()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
