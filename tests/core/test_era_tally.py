"""The counts of users' links by era, as links, eras and the chosen users change."""

from types import SimpleNamespace

import numpy as np
import pytest

from firstlight.state.links.events import Numbered
from firstlight.state.links.store import LinkStore
from firstlight.state.stats import era_tally


@pytest.mark.parametrize("slack", [0, 1 << 16])
def test_counts_equal_those_made_from_scratch(slack, monkeypatch):
    monkeypatch.setattr(era_tally, "_SLACK", slack)
    rng, store = np.random.default_rng(0), LinkStore()
    tally = era_tally.EraTally(store)
    for tick in range(200):
        users, items = (rng.integers(0, most, 20, np.uint32) for most in (30, 200))
        update = store.add(Numbered(users, items, rng.integers(0, 1000, 20), None, rng.random(20) < 0.1))
        store.list_entries(update.new_entries, 30, 200)
        tally.forget(update.revised_users)
        if tick % 7 == 0:
            starts_ns = np.sort(rng.choice(1000, rng.integers(0, 5), replace=False))
            eras = SimpleNamespace(starts_ns=starts_ns, rates=np.ones(len(starts_ns) + 1))
        chosen, links = rng.choice(30, rng.integers(0, 25), replace=False).astype(np.uint32), store.links()
        counted = links.take(links.time_ns >= 100)
        expected = np.zeros((30, len(eras.rates)), np.int64)
        np.add.at(expected, (counted.user, np.searchsorted(starts_ns, counted.time_ns, "right")), 1)
        assert np.array_equal(tally.of(chosen, eras, 100), expected[chosen])
