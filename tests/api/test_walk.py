"""A heavy user's links are read in slices, with ticks in between."""

from contextlib import contextmanager

import pytest

from firstlight.operators.engine.graph import Engine
from firstlight.operators.settings import ScoringSettings
from firstlight.queries import walk
from firstlight.queries.views import Views
from firstlight.state.links.events import Subjects
from tests.core.logs import HOUR_S, START_S, tick_of, town

OWN = [("heavy", f"i{number}", START_S + number * HOUR_S + 90) for number in range(2000)]


def answer(engine, at_rest=None):
    user = Views(engine, at_rest=at_rest).user("heavy", 20)
    return user and (user["lately_early"], user["evidence"]["growth"])


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("erased", [range(0), range(1300, 1550), range(1000, 2000)], ids=str)
def test_slices_give_the_answer_of_one_walk_though_items_are_erased_meanwhile(monkeypatch, shards, erased):
    """After the first slice, a run of the links yet to be read is erased, or those that were read as well."""
    engine, turns = Engine(ScoringSettings(), shards, live=True), []
    engine.advance(tick_of(town() + OWN))

    @contextmanager
    def with_a_tick_between():
        if len(turns) == 1:
            items = frozenset(f"i{number}" for number in erased)
            engine.advance(tick_of([], now_ns=OWN[-1][2] * 10**9, erase=Subjects(items=items), refresh=True))
        turns.append(None)
        yield

    with monkeypatch.context() as patch:
        patch.setattr(walk, "_SLICE_PLACES", 5 * 251 // shards + 1)
        sliced = answer(engine, with_a_tick_between)
    assert len(turns) >= 5
    assert len(sliced[0]) == 20
    assert sliced == answer(engine)


def test_a_user_who_is_erased_meanwhile_is_not_found(monkeypatch):
    engine, turns = Engine(ScoringSettings(), live=True), []
    engine.advance(tick_of(town() + OWN))
    monkeypatch.setattr(walk, "_SLICE_PLACES", 500)

    @contextmanager
    def erasing():
        if turns:
            engine.advance(tick_of([("heir", "i1", START_S)], erase=Subjects(users=frozenset({"heavy"}))))
        turns.append(None)
        yield

    assert answer(engine, erasing) is None
    assert len(turns) == 2
