import msgspec
import numpy as np
import pytest

from firstlight.operators.rising.model import ModelState, RisingModel, rank_spans, share_in_top
from firstlight.state.rising import editions
from firstlight.state.rising.features import FEATURES

SPEED, RECORD = FEATURES.index("speed"), FEATURES.index("record")


def examples(count, weights, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(count, len(FEATURES))).astype(np.float32)
    features[:, FEATURES.index("speed_in_links")] = features[:, SPEED]
    appeal = sum(weight * features[:, column] for column, weight in weights.items()) + rng.normal(0, 0.5, count)
    return features, rng.poisson(np.exp(1 + appeal))


def taught(features, gained, model=None):
    model, start = model or RisingModel(), 0
    while (end := start + model.round_size) <= len(gained):
        model.learn(features[start:end], gained[start:end])
        start = end
    return model


def predict(model, features):
    return editions.predict(features, np.zeros(len(features)), np.array([model.edition(0)], editions.EDITION))[0]


def in_top(gained):
    return share_in_top(*rank_spans(gained, np.sort(gained)))


def test_ties_at_the_edge_share_the_top_tenth():
    assert in_top(np.array([9, 5, 5, 5, 5] + [0] * 15)) == pytest.approx([1] + [0.25] * 4 + [0] * 15)
    assert in_top(np.zeros(7)) == pytest.approx([0.1] * 7)


def test_an_untrained_model_follows_speed():
    features, _ = examples(200, {})
    model = RisingModel()
    assert not model.trained
    assert (np.diff(predict(model, features)[np.argsort(features[:, SPEED])]) >= 0).all()


@pytest.mark.parametrize("weights", [{SPEED: 0.5, RECORD: 0.8}, {SPEED: -0.6}, {}], ids=["record", "slow", "noise"])
def test_probabilities_are_calibrated(weights):
    model = taught(*examples(12_000, weights))
    features, gained = examples(40_000, weights, seed=1)
    probabilities, hits = predict(model, features), in_top(gained)
    for tenth in np.split(np.argsort(probabilities), 10):
        assert probabilities[tenth].mean() == pytest.approx(hits[tenth].mean(), abs=0.04)


def test_the_correction_is_trusted_only_if_it_helps():
    assert taught(*examples(1000, {RECORD: 0.8})).trust > 0.9
    assert taught(*examples(1000, {SPEED: 0.2})).trust < 0.4


def test_a_correction_that_helps_only_by_chance_is_not_trusted():
    for seed in range(10):
        features, _ = examples(400, {}, seed)
        features[:, [SPEED, FEATURES.index("speed_in_links")]] = 0
        assert taught(features, np.random.default_rng(seed).poisson(5, 400)).trust == 0


def test_trust_from_an_opening_rush_lapses_once_triggers_are_rare():
    def after_the_rush(growth):
        model = taught(*examples(3000, {RECORD: 0.8}))
        for seed in range(1, 7):
            model.learn(*examples(60, {SPEED: 0.2}, seed), growth)
        return model.trust

    assert after_the_rush(1.3) < 0.2 < 0.7 < after_the_rush(1.0)


def test_it_follows_a_change():
    model = taught(*examples(5000, {RECORD: 0.8}))
    features, gained = examples(15_000, {RECORD: -0.8}, seed=1)
    assert np.corrcoef(predict(taught(features, gained, model), features), features[:, RECORD])[0, 1] < -0.7


def test_a_saved_model_goes_on_exactly_as_the_original():
    original = taught(*examples(700, {RECORD: 0.8}))
    copy = RisingModel(msgspec.msgpack.decode(msgspec.msgpack.encode(original.state()), type=ModelState))
    features, gained = examples(700, {RECORD: 0.8}, seed=1)
    assert (predict(copy, features) == predict(original, features)).all()
    assert taught(features, gained, copy).state() == taught(features, gained, original).state()
