from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.backtesting import held_log
from firstlight.backtesting.looks import look_at_end, looks_at
from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.inspection import Inspector
from firstlight.operators.engine.ticks import Tick
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links import index as link_index
from firstlight.state.links.events import LATEST_NS, SECOND_NS, Events
from firstlight.state.stats.rankings import hits, spear
from tests.backtest.logs import index_from, table

EVENTS = st.lists(st.tuples(st.sampled_from("abcdefgh"), st.sampled_from("wxyz"), st.integers(0, 4)), min_size=1)


def listed(index):
    users, items = index.users.texts(index.user).to_list(), index.items.texts(index.item).to_list()
    return list(zip(users, items, index.time_ns.tolist(), index.place.tolist(), index.user.tolist(), strict=True))


@given(EVENTS, st.randoms())
def test_an_index_does_not_depend_on_order_repeats_or_parts(events, random):
    mixed = random.sample(events * 2, 2 * len(events))
    whole = listed(index_from(table(*events)))
    with patch.object(link_index, "PART_ROWS", 3), patch.object(held_log, "PART_ROWS", 3):
        assert listed(index_from(table(*mixed))) == whole


@given(EVENTS)
def test_places_are_the_engines_even_among_ties(events):
    users, items, times = zip(*events, strict=True)
    engine = Engine(ScoringSettings(early_count=8))
    engine.advance(Tick(Events(Texts.of(users), Texts.of(items), np.array(times) * SECOND_NS), 5 * SECOND_NS))
    inspector = Inspector(engine)
    expected = {(find.user, item, find.place) for item in items for find in inspector.early_adopters(item)}
    assert {(user, item, place) for user, item, _, place, _ in listed(index_from(table(*events)))} == expected


@given(EVENTS, st.data())
def test_degree_at_counts_the_links_up_to_times_in_any_order(events, data):
    index = index_from(table(*events))
    asked = data.draw(st.lists(st.tuples(st.sampled_from([item for _, item, _ in events]), st.integers(-1, 5))))
    expected = [len({user for user, item, time in events if item == name and time <= until}) for name, until in asked]
    items, until_s = index.items.find(Texts.of(name for name, _ in asked)), np.array([until for _, until in asked])
    assert index.degree_at(items, until_s * SECOND_NS).tolist() == expected


@given(EVENTS, st.sampled_from([0.01, 0.3, 0.6]), st.integers(1, 4))
def test_a_look_has_the_scores_of_an_engine_that_has_seen_as_much(events, popular_fraction, early_count):
    scoring = ScoringSettings(rule="paper", popular_fraction=popular_fraction, early_count=early_count)
    index, engine = index_from(table(*events)), Engine(scoring)
    looks = [*looks_at(index, scoring, np.unique(index.time_ns)), look_at_end(index, scoring)]
    for look in looks:
        users, items, times = zip(*(each for each in events if each[2] * SECOND_NS <= look.time_ns), strict=True)
        so_far = Events(Texts.of(users), Texts.of(items), np.array(times) * SECOND_NS)
        outcome = engine.advance(Tick(so_far, look.time_ns, last=True))
        expected = outcome.tables.users.filter(pl.col("discoveries") > 0).select("user", "surprisal").rows()
        assert list(zip(index.users.texts(look.users).to_list(), look.surprisal, strict=True)) == expected
        for name in "links", "users", "cutoff", "discoveries", "threshold":
            assert getattr(look.totals, name) == getattr(outcome.totals, name)


def test_spear_gives_its_authors_example():
    adopters = {"x": "ab", "y": "abc", "z": "cd"}
    index = index_from(table(*((user, item, "abcd".index(user)) for item in adopters for user in adopters[item])))
    assert spear(index, LATEST_NS) == pytest.approx([0.421544, 0.328086, 0.212270, 0.038099], abs=2e-6)


@pytest.mark.parametrize("until_s", [20, 40])
def test_rankings_are_the_leading_eigenvectors_of_the_links_so_far(until_s):
    index = index_from(
        table(*((f"u{u}", f"i{i}", t) for u, i, t in np.random.default_rng(0).integers(0, [12, 9, 40], (90, 3))))
    )
    seen = index.time_ns <= until_s * SECOND_NS
    time_ns = np.full((len(index.users), len(index.items)), -1)
    time_ns[index.user[seen], index.item[seen]] = index.time_ns[seen]
    linked = (time_ns >= 0) * 1.0
    weights = linked * np.sqrt((time_ns[None] >= time_ns[:, None]).sum(axis=1))

    for ranking, matrix in (
        (hits, linked @ linked.T / np.maximum(linked.sum(1), 1)[:, None]),
        (spear, weights @ weights.T),
    ):
        values, vectors = np.linalg.eig(matrix)
        leading = vectors[:, values.real.argmax()].real
        assert ranking(index, until_s * SECOND_NS) == pytest.approx(leading / leading.sum(), abs=1e-6)
