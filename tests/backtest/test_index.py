import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.inspection import Inspector
from firstlight.operators.engine.ticks import Tick
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import LATEST_NS, SECOND_NS, Events
from firstlight.state.stats.rankings import hits, spear
from tests.backtest.logs import ledger_from, table

EVENTS = st.lists(st.tuples(st.sampled_from("abcdefgh"), st.sampled_from("wxyz"), st.integers(0, 4)), min_size=1)


def listed(index):
    users, items = index.users.texts(index.user).to_list(), index.items.texts(index.item).to_list()
    return list(zip(users, items, index.time_ns.tolist(), index.place.tolist(), index.user.tolist(), strict=True))


@given(EVENTS, st.randoms())
def test_a_ledger_does_not_depend_on_order_or_repeats(events, random):
    mixed = random.sample(events * 2, 2 * len(events))
    assert listed(ledger_from(table(*events))) == listed(ledger_from(table(*mixed)))


@given(EVENTS)
def test_places_are_the_engines_even_among_ties(events):
    users, items, times = zip(*events, strict=True)
    engine = Engine(ScoringSettings(early_count=8))
    engine.advance(Tick(Events(Texts.of(users), Texts.of(items), np.array(times) * SECOND_NS), 5 * SECOND_NS))
    inspector = Inspector(engine)
    expected = {(find.user, item, find.place) for item in items for find in inspector.early_adopters(item)}
    assert {(user, item, place) for user, item, _, place, _ in listed(ledger_from(table(*events)))} == expected


@given(EVENTS, st.integers(-1, 5))
def test_degree_at_counts_the_links_up_to_a_time(events, until_s):
    index = ledger_from(table(*events))
    items = np.arange(len(index.items))
    names = index.items.texts(items).to_list()
    expected = [len({user for user, item, time in events if item == name and time <= until_s}) for name in names]
    assert index.degree_at(items, until_s * SECOND_NS).tolist() == expected


def test_spear_gives_its_authors_example():
    adopters = {"x": "ab", "y": "abc", "z": "cd"}
    index = ledger_from(table(*((user, item, "abcd".index(user)) for item in adopters for user in adopters[item])))
    assert spear(index, LATEST_NS) == pytest.approx([0.421544, 0.328086, 0.212270, 0.038099], abs=2e-6)


@pytest.mark.parametrize("until_s", [20, 40])
def test_rankings_are_the_leading_eigenvectors_of_the_links_so_far(until_s):
    index = ledger_from(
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
