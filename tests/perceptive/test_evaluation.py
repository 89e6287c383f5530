import itertools

import numpy as np
import orjson
import polars as pl
import pytest

from firstlight import FirstlightError, replay
from firstlight.operators.perceptive.sampling import Split
from firstlight.perceptive.call import evaluate_perceptive
from firstlight.perceptive.trials import Look, Trial
from firstlight.state.perceptive.behaviour import FEATURES
from tests.perceptive import naive
from tests.perceptive.simulated import without_skill


@pytest.fixture(scope="module")
def files(simulated, tmp_path_factory):
    return simulated.write(tmp_path_factory.mktemp("simulated"))


@pytest.fixture(scope="module")
def result(files):
    return evaluate_perceptive(files[0], awards=files[1], perceptive_sample=800)


def test_there_is_a_row_for_every_protocol_model_and_set_of_features(result):
    assert orjson.loads(orjson.dumps(result)) == result
    models = ["svm", "forest", "boosting", "all_yes", "degree_only"]
    expected = itertools.product(["split", "over_time"], models, ["paper", "all"], [0.05, 0.1, 0.2, 0.3, 0.5])
    rows = result["perceptive"]
    assert sorted((row["protocol"], row["model"], row["features"], row["q"]) for row in rows) == sorted(expected)
    for row in rows:
        assert row["default"] == (row["model"] == "svm")
        assert row["f"] * (row["precision"] + row["recall"]) == pytest.approx(2 * row["precision"] * row["recall"])
        assert row["model"] != "all_yes" or row["recall"] == 1


@pytest.mark.parametrize("protocol", ["split", "over_time"])
def test_the_models_beat_both_baselines_where_degree_says_nothing(result, protocol):
    rows = pl.DataFrame(result["perceptive"]).filter(protocol=protocol, features="all", q=0.05)
    f = dict(rows.select("model", "f").rows())
    assert min(f["svm"], f["forest"], f["boosting"]) > 2 * max(f["all_yes"], f["degree_only"])


def answers(result):
    return [verdict["answer"] for verdict in result["verdicts"].values()]


def test_the_verdicts_are_yes_with_skill_and_not_without_though_the_model_still_scores(simulated, files, result):
    assert answers(result) == ["yes", "yes"]
    shuffled = evaluate_perceptive(without_skill(simulated.log), files[1], perceptive_sample=100, perceptive_share=0.2)
    assert shuffled["margin"]["low"] > 0
    assert answers(shuffled) == ["no evidence", "cannot tell"]


def test_awards_dated_after_the_log_are_named_as_the_cause(simulated, files):
    result = evaluate_perceptive(simulated.log.head(2000), files[1])
    assert answers(result) == ["cannot tell", "cannot tell"]
    assert "dated after the log's last event" in result["verdicts"]["perceptive"]["reason"]


def test_items_expire_as_in_a_replay(simulated, files):
    log, settings = simulated.log.head(30_000), {"awards": files[1], "retain": "20d", "perceptive_sample": 100}
    ours, replayed = evaluate_perceptive(log, **settings)["summary"], replay(log, **settings).summary["perceptive"]
    assert 0 < ours["ratings"] < 0.9 * len(log.unique(["user", "item"]))
    for name in "ratings", "raters", "rewarded_items", "threshold", "cutoff":
        assert ours[name] == replayed[name]


def test_importance_goes_to_the_feature_that_decides():
    features, users = np.random.default_rng(0).uniform(1, 2, (2000, len(FEATURES))), np.arange(2000)
    look = Look(Split(users[600:], users[:600]), features, features[:, FEATURES.index("reputation")], users >= 0)
    trial = Trial(0.2, 500, seed=0)
    trial.train(look, look.split.learned_from)
    rows = list(trial.importance(look, "svm"))
    assert [(row["features"], row["feature"]) for row in rows if row["importance"] > 0.1] == [
        ("all", "reputation"),
        ("paper", "reputation"),
    ]


def test_the_comparison_of_users_equals_one_made_by_hand(simulated, result):
    events, end = simulated.log.rows(), simulated.log["timestamp"].max()
    shares = {
        user: share for user, (share, _) in naive.perceptibility(events, simulated.awards.rows(), end, 0.3).items()
    }
    ranked = sorted(shares.values(), reverse=True)
    high = [user for user, share in shares.items() if share > ranked[len(ranked) // 20]]
    degrees = simulated.log.group_by("user").agg(pl.n_unique("item"))
    means = dict(degrees.group_by(pl.col("user").is_in(high)).agg(pl.mean("item")).rows())
    (row,) = pl.DataFrame(result["user_groups"]).filter(q=0.05, feature="degree").to_dicts()
    assert (row["high"], row["rest"]) == pytest.approx((means[True], means[False]))
    assert result["zipf"]["observed"] == [ranked[rank - 1] for rank in result["zipf"]["rank"]]


def test_planted_users_stand_above_the_bootstrap_and_point_at_winners(result):
    zipf = result["zipf"]
    assert zipf["observed"][9] > zipf["high"][9] >= zipf["mean"][9] >= zipf["low"][9]
    assert zipf["mean"][0] == pytest.approx(result["summary"]["threshold"], rel=0.05)
    assert result["winner_shares"][0]["excess"] > 0
    assert result["later_degree"]["rest"] == sorted(result["later_degree"]["rest"])


def test_a_tiny_log_gives_empty_parts(files):
    log = pl.DataFrame({"user": ["a", "b"], "item": "film-1", "timestamp": 1_500_000_000, "rating": 5})
    result = evaluate_perceptive(log, files[1], ignore_user=["b"])
    assert (result["perceptive"], result["importance"], result["zipf"], result["later_degree"]) == ([], [], None, None)
    assert result["summary"]["raters"] == 1


def test_a_log_that_does_not_fit_is_refused_by_name(simulated, files):
    with pytest.raises(FirstlightError, match="--rating"):
        evaluate_perceptive(simulated.log.drop("rating"), files[1])
    with pytest.raises(FirstlightError, match="--max-rating"):
        evaluate_perceptive(*files, max_rating=4)
