"""What shards send to the steps that have one key."""

import pickle

import numpy as np
import pytest

from firstlight.operators.engine.graph import Engine
from firstlight.operators.engine.ticks import Tick
from firstlight.operators.settings import ScoringSettings
from firstlight.state.ids.texts import Texts
from firstlight.state.links.events import DAY_NS, SECOND_NS, Changes, Events, Numbered
from firstlight.state.stats.cutoff import DegreeTally, ItemDegrees, cutoff_position
from firstlight.state.stats.eras import Eras
from firstlight.state.stats.timeline import MOST_BINS, Timeline


def changes(came, went=()):
    halves = (np.array(times, np.int64) for times in (went, came))
    return Changes(*(Numbered(times, times, times) for times in halves))


def test_eras_keep_their_resolution_despite_a_stray_time():
    times = 20_000 * DAY_NS + np.arange(100_000) * SECOND_NS // 100
    found = np.append(times[:50_000:10], times[50_000::100])
    rates = Eras.of(Timeline.of(changes(np.append(times, -9000 * DAY_NS)), changes(found))).rates
    assert len(rates) == 40
    assert rates[:35] == pytest.approx(0.1, rel=0.01)
    assert rates[-1] == pytest.approx(0.01, rel=0.01)


def test_eras_never_split_a_timestamp_or_come_up_empty():
    links, found = np.repeat([10, 20, 30, 40], 1000), np.repeat([10, 20, 30], [90, 8, 2])
    eras = Eras.of(Timeline.of(changes(links), changes(found)))
    assert (eras.starts_ns.tolist(), eras.rates.tolist()) == ([20], [90 / 1000, 10 / 3000])


@pytest.mark.parametrize("shards", [1, 2, 7])
def test_a_timeline_has_the_narrowest_bins_that_fit_however_its_changes_are_divided(shards):
    rng, timeline, held, shift = np.random.default_rng(0), Timeline(), np.empty(0, np.int64), 0
    for tick, size in enumerate((9000, 9000, 9000, 300_000, 5, 40_000)):
        came, goes = rng.integers(-(10**6), 10**6 * 2**tick, size), rng.random(len(held)) < 0.6
        went, held = held[goes], np.append(held[~goes], came)
        parts = (changes(came[came % shards == each], went[went % shards == each]) for each in range(shards))
        timeline = timeline.changed_by([Timeline.of(part, shift=timeline.shift) for part in parts])
        while len(np.unique(held >> shift)) > MOST_BINS:
            shift += 1
        assert timeline.shift == shift
        assert np.array_equal(timeline.bins.T[:2], np.unique(held >> shift, return_counts=True))


@pytest.mark.parametrize("share", [0.01, 0.3, 1.0])
def test_the_cutoff_follows_degrees_up_and_down(share):
    rng, tally, found, degree = np.random.default_rng(0), DegreeTally(), ItemDegrees(share), np.zeros(200, np.int64)
    for moved in (200, 1, 3, 200, 1, 0, 200, 200, 2):
        after = degree.copy()
        after[rng.choice(200, moved, replace=False)] = (rng.pareto(0.7, moved) % 5000).astype(np.int64)
        after[np.argmax(degree)] = degree.max() + 1
        lost, gained = (
            np.concatenate([np.arange(low, high) + 1 for low, high in zip(*pair, strict=True)])
            for pair in ((after, degree), (degree, after))
        )
        found.change(tally.moves(lost, gained))
        found.move_cutoff()
        degree, ranked = after, np.sort(after[after > 0])[::-1]
        assert found.cutoff == ranked[cutoff_position(share, len(ranked))]
        assert (found.items, found.popular_items) == (len(ranked), (ranked > found.cutoff).sum())
        assert found.first_links(50) == np.minimum(ranked, 50).sum()


@pytest.mark.parametrize("window", [None, "30d"])
def test_steps_with_one_key_get_far_less_than_a_byte_for_each_link(window):
    def weighing(name, step):
        def weighed(header, *messages):
            sizes[name] = len(pickle.dumps([each for each, edge in zip(messages, edges, strict=True) if edge]))
            return call(header, *messages)

        call, edges = step.shards[0], [edge and edge.sender.width > 1 for edge in step.edges]
        return weighed

    rng, sizes, engine = np.random.default_rng(0), {}, Engine(ScoringSettings(window=window), shards=2)
    for step in engine.rounds.steps:
        if step.width == 1:
            step.shards[0] = weighing(step.name, step)
    names = Texts.of(map(str, range(100_000)))
    for start_ns, end_ns in (0, 20 * DAY_NS), (20 * DAY_NS, 20 * DAY_NS + 3600 * SECOND_NS):
        user, item = names.take(rng.integers(0, 100_000, 200_000)), names.take(rng.integers(0, 40, 200_000))
        engine.advance(Tick(Events(user, item, rng.integers(start_ns, end_ns, 200_000)), end_ns))
    engine.close()
    assert max(sizes[name] for name in ("cutoff", "rates", "plan", "branches", "alerts")) < 20_000
