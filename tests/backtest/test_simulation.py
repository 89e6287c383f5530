import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.stats import chisquare

from firstlight.cli.main import cli
from firstlight.simulation.run import simulate
from firstlight.state.stats.growth_model import NO_ITEM, choose_items

SMALL = {"users": 300, "steps": 400}


@pytest.mark.parametrize("ability", [0.0, 0.4, 1.0])
def test_items_are_chosen_by_the_formula(ability):
    # Everyone chooses once. Those of step 0 make the degrees, and those of step 30 are counted.
    steps = np.repeat([0, 30], [12, 40_000])
    fitness, born = np.array([1.0, 9.0, 2.0, 4.0, 50.0]), np.array([0, 0, 10, 30, 31])
    abilities = np.full(len(steps), ability)
    items = choose_items(np.arange(len(steps)), steps, abilities, fitness, born, 20, np.random.default_rng(0))

    degree = np.bincount(items[:12], minlength=4)
    weights = fitness[:4] ** ability * (degree + 1) ** (1 - ability) * np.exp(-(30 - born[:4]) / 20)
    assert chisquare(np.bincount(items[12:]), 40_000 * weights / weights.sum()).pvalue > 0.001


def test_a_user_who_has_every_item_makes_no_more_links():
    zeros = np.zeros(5, np.int64)
    items = choose_items(zeros, np.arange(5), np.ones(1), np.ones(3), zeros[:3], 300, np.random.default_rng(0))
    assert sorted(items) == [NO_ITEM, NO_ITEM, 0, 1, 2]


@pytest.mark.parametrize("ability", ["groups", "continuous"])
def test_the_log_is_seeded_sorted_and_free_of_repeats(ability):
    log = simulate(**SMALL, ability=ability).log
    assert log.equals(simulate(**SMALL, ability=ability).log)
    assert not log.equals(simulate(**SMALL, ability=ability, seed=1).log)
    assert log["timestamp"].is_sorted()
    assert not log.select("user", "item").is_duplicated().any()
    assert len(log) == pytest.approx(300 * 400 * 0.0165, rel=0.1)


def test_continuous_abilities_have_the_mean_of_the_two_groups():
    ability = simulate(steps=10, ability="continuous").types["ability"]
    assert ability.n_unique() == 4000
    assert ability.mean() == pytest.approx(0.1, abs=0.015)


def test_ids_do_not_give_the_type_away():
    skilled = simulate(steps=10).types["fitness_driven"].arg_true()
    assert len(skilled) == 400
    assert skilled.mean() == pytest.approx(2000, abs=200)


def test_the_command_writes_the_true_types_beside_the_log(tmp_path):
    arguments = ["simulate", "--out", str(tmp_path / "log.parquet"), "--users", "300", "--steps", "400"]
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    log, types = simulate(**SMALL)
    assert pl.read_parquet(tmp_path / "log.parquet").equals(log)
    assert pl.read_parquet(tmp_path / "log-types.parquet").equals(types)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "log.xls"], "must end in"),
        (["--out", "log.csv", "--fitness-users", "4001"], "--fitness-users"),
        (["--out", "log.csv", "--users", "40000000"], "over 200,000,000 links"),
    ],
)
def test_impossible_settings_get_one_line(arguments, cause):
    result = CliRunner().invoke(cli, ["simulate", *arguments])
    assert result.exit_code == 1
    assert cause in result.output
    assert result.output.count("\n") == 1
