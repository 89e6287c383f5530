"""What the report makes of an evaluation. tests/backtest/test_report.py has it in a browser."""

import pytest

from firstlight.pages.perceptive_charts import by_model, perceptive_charts
from firstlight.perceptive.call import evaluate_perceptive


@pytest.fixture(scope="module")
def young(simulated, tmp_path_factory):
    """So few users have an early award that the top 20%, 30% and 50% are the same users."""
    awards = simulated.write(tmp_path_factory.mktemp("young"))[1]
    settings = {"perceptive_features": "paper", "perceptive_share": 0.025, "perceptive_sample": 100}
    return evaluate_perceptive(simulated.log.head(22_000), awards, **settings)


def test_grades_that_rest_on_a_few_users_are_not_drawn_or_judged(young):
    charts = perceptive_charts(young["perceptive"], young)
    assert 0 < young["margin"]["high_users"] < 10
    assert young["verdicts"]["perceptive_model"]["answer"] == "cannot tell"
    assert "importance" not in charts
    assert {min(trace["x"]) for trace in charts["f_split"]["data"]} == {0.1}


def test_a_flat_line_is_noticed(young):
    assert perceptive_charts(young["perceptive"], young)["f_split"]["has_flat_stretch"]
    distinct = [row for row in young["perceptive"] if row["q"] <= 0.2]
    assert not perceptive_charts(distinct, young)["f_split"]["has_flat_stretch"]


def test_with_the_papers_features_no_others_are_shown(young):
    assert {features for _, features in by_model(young["perceptive"], "paper")} == {"paper"}
    svm = [
        row["f"]
        for row in young["perceptive"]
        if (row["protocol"], row["model"], row["features"]) == ("split", "svm", "paper")
    ]
    assert perceptive_charts(young["perceptive"], young)["f_split"]["data"][0]["y"] == svm[-4:]
