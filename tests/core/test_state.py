"""The tables, at sizes that make them grow."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.state.ids.interner import MISSING, Interner
from firstlight.state.ids.texts import Texts
from firstlight.state.links import backlog
from firstlight.state.links.events import Numbered
from firstlight.state.links.store import LinkStore


@given(st.lists(st.lists(st.text(max_size=20), max_size=30), max_size=5))
def test_names_number_any_text_in_order_of_first_sight(batches):
    names, twin = Interner(), {}
    for batch in batches:
        assert names.find(Texts.of(batch)).tolist() == [twin.get(text, MISSING) for text in batch]
        assert names.intern(Texts.of(batch)).tolist() == [twin.setdefault(text, len(twin)) for text in batch]
    assert names.all_texts().to_list() == [names.text(n) for n in range(len(names))] == list(twin)


def test_names_tell_apart_long_texts_that_differ_in_one_byte():
    texts = [
        "a" * place + last + "a" * (length - place - 1)
        for length in (1, 8, 31, 32, 33, 64, 65, 100)
        for place in range(length)
        for last in "b\0"
    ]
    names = Interner()
    assert names.intern(Texts.of(texts)).tolist() == list(range(len(texts)))
    assert [names.number(text) for text in texts] == list(range(len(texts)))  # each at the very end of its array
    assert names.texts(np.arange(len(texts))).to_list() == texts


def test_names_survive_growth_and_take_dictionary_codes():
    rng, names = np.random.default_rng(0), Interner()
    texts = Texts.of(f"id-{number}" * (1 + number % 3) for number in range(50_000))
    for size in (10, 3000, 20_000, 120_000):
        rows = texts.take(rng.integers(0, 50_000, size))
        assert names.texts(names.intern(rows)).to_list() == rows.to_list()
    assert len(set(names.all_texts().to_list())) == len(names)


@pytest.mark.parametrize("arrange", [np.sort, np.array, lambda times: np.roll(np.sort(times), 1400)])
@pytest.mark.parametrize("links", [None, 0, 3])
@pytest.mark.parametrize("max_rating", [None, 5000])
def test_backlog_gives_each_tick_its_own_events(arrange, links, max_rating, monkeypatch):
    monkeypatch.setattr(backlog, "_PART_EVENTS", 1500)
    times = arrange(np.random.default_rng(0).integers(0, 100, 5000))
    rows = np.arange(5000, dtype=np.uint32)
    held, events, cuts = (
        backlog.Backlog(rated=True),
        Numbered(rows, rows + 1, times, rows.astype(np.float32), rows % 1000 == 999),
        [3, 4, 50, 99],
    )
    for start in range(0, 5000, 700):
        part = events.take(slice(start, start + 700))
        held.add(part if part.removed.any() else replace(part, removed=None))
    store = LinkStore(max_rating=max_rating)
    store.add(events.take(slice(links or 0)))
    held.deal(np.array(cuts), None if links is None else store)
    for after, cut in zip([-1, *cuts], cuts, strict=False):
        tick = held.take(cut)
        assert sorted(tick.user.tolist()) == np.flatnonzero((after < times) & (times <= cut)).tolist()
        assert (tick.item == tick.user + 1).all() and (tick.rating == tick.user).all()
        assert (tick.time_ns == times[tick.user]).all() and (tick.removed == (tick.user % 1000 == 999)).all()
    assert not held
