"""The link store and what it is built from, against plain dictionaries."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstlight.state.ids.hash_set import HashSet
from firstlight.state.ids.interner import MISSING, Interner
from firstlight.state.ids.texts import Texts
from firstlight.state.ids.tie_break import Ids
from firstlight.state.links.adopters import Adopters
from firstlight.state.links.events import Numbered
from firstlight.state.links.store import LinkStore
from firstlight.state.native import arrays, table
from tests import naive

NOBODY = np.empty(0, np.uint32)


def rows_of(links):
    columns = [links.user, links.item, links.time_ns, *([] if links.rating is None else [links.rating])]
    return list(zip(*(column.tolist() for column in columns), strict=True))


def follow(held, changes):
    removed, added = rows_of(changes.removed), rows_of(changes.added)
    assert len({row[:2] for row in removed}) == len(removed) and set(removed) <= held
    held -= set(removed)
    assert len({row[:2] for row in [*held, *added]}) == len(held) + len(added)
    held |= set(added)


def numbered(rows):
    user, item, time, removed, rating = map(np.array, zip(*rows, strict=True))
    return Numbered(user.astype(np.uint32), item.astype(np.uint32), time, rating.astype(np.float32), removed)


RATED = st.tuples(
    st.integers(0, 3),
    st.integers(0, 2),
    st.integers(0, 8),
    st.sampled_from([False, False, False, True]),
    st.sampled_from([1.0, 4.0, 5.0, 9.0, float("nan")]),
)


@given(st.lists(st.lists(RATED, min_size=1, max_size=25), max_size=8), st.sampled_from([None, 4]), st.randoms())
def test_the_change_record_adds_up_to_the_links_and_ratings_that_stand(batches, min_rating, rng):
    store, seen, links, ratings = LinkStore(min_rating, max_rating=5), [], set(), set()
    for batch in batches:
        seen += batch
        updates = [store.add(numbered(batch))]
        store.list_entries(updates[0].new_entries, 4, 3)
        if rng.random() < 0.3:
            user, item = rng.randrange(4), rng.randrange(3)
            seen = [row for row in seen if row[0] != user and row[1] != item]
            updates.append(store.delete(np.array([user]), np.array([item])))
        for update in updates:
            follow(links, update.links)
            follow(ratings, update.ratings)
        likes = [row[:4] for row in seen if row[3] or min_rating is None or row[4] >= min_rating]
        assert links == set(rows_of(store.links())) == set(naive.standing(likes))
        rated = [row for row in seen if row[3] or row[4] <= 5]
        assert ratings == {
            (*pair, max(row[4] for row in rated if row[:4] == (*pair, False)))
            for pair in naive.standing([row[:4] for row in rated])
        }


@pytest.mark.parametrize("length", [3, 50])
def test_a_store_that_churns_keeps_its_lists_right_and_stops_growing(length, monkeypatch):
    monkeypatch.setattr(table, "_SMALL", 0)  # so that each new table is built a little at a time
    rng, users, items = np.random.default_rng(length), Interner(), Interner()
    users.intern(Texts.of(map(str, range(150))))
    items.intern(Texts.of(map(str, range(40))))
    store, seen, ends = LinkStore(), [], []
    adopters = Adopters(store, 2, length)
    for tick in range(300):
        columns = *rng.integers(0, [[150], [40], [50]], (3, 100)), rng.random(100) < 0.2, np.zeros(100)
        batch = list(zip(*(column.tolist() for column in columns), strict=True))
        update = store.add(numbered(batch))
        store.list_entries(update.new_entries, 150, 40)
        adopters.follow(update, Ids(users.store, items.store), 40, 0)
        adopters.follow(store.delete(NOBODY, np.array([tick % 40])), Ids(users.store, items.store), 40, 0)
        seen = [row[:4] for row in seen + batch if row[1] != tick % 40]
        ends.append(store.end)
        if tick % 15 == 14:
            expected = defaultdict(list)
            links = sorted(naive.standing(seen), key=lambda link: (link[2], naive.tie_hash(*map(str, link[:2]))))
            for user, item, _ in links:
                expected[item].append(user)
            for item, first in enumerate(adopters.first(np.arange(40), length)):
                assert store.pairs.user[first[first > 0]].tolist() == expected[item][:length]
                assert adopters.degree[item] == len(expected[item])
                assert adopters.lists.place[first[first > 0]].tolist() == list(range(1, (first > 0).sum() + 1))
            assert np.count_nonzero(adopters.lists.place) == sum(len(each[:length]) for each in expected.values())
            assert sorted(store.pairs.item[store.links_of(np.array([7]))]) == [i for i in range(40) if 7 in expected[i]]
    assert ends[-1] < 1.1 * ends[100]


def test_an_interner_that_churns_wipes_ids_and_stops_growing(monkeypatch):
    monkeypatch.setattr(table, "_SMALL", 0)
    ids, held, sizes = Interner(), {}, []
    for batch in range(200):
        texts = [f"secret-{batch:03}-{n}" * (1 + n % 4) for n in range(100)]
        held |= zip(texts, ids.intern(Texts.of(texts)).tolist(), strict=True)
        gone = [text for text in held if text.startswith(f"secret-{batch - 10:03}")]
        ids.release(np.array([held.pop(text) for text in gone], np.uint32))
        assert (ids.find(Texts.of(gone)) == MISSING).all()
        assert ids.find(Texts.of(held)).tolist() == list(held.values())
        assert ids.texts(np.array(list(held.values()))).to_list() == list(held)
        sizes.append((len(ids), len(ids.store.words)))
    assert b"secret-189" not in ids.store.words.tobytes() and b"secret-190" in ids.store.words.tobytes()
    assert sizes[-1] == sizes[20]


def test_a_table_is_never_indexed_all_at_once(monkeypatch):
    monkeypatch.setattr(table, "_SMALL", 1000)
    growing, work = table.GrowingTable(np.uint32, 2 / 3), []
    for end in range(0, 200_000, 100):
        work.append(0)
        growing.make_room(100, end, lambda _slots, numbers: work.append(work.pop() + len(numbers)))
        growing.inserted(100, NOBODY, None)
        assert end + 100 <= 2 / 3 * len(growing.slots)
    assert max(work) <= 1500


def test_a_large_array_grows_where_it_is():
    small = np.arange(5)
    large = arrays.grown(small, 2_000_000, fill=-1)
    larger = arrays.grown(large, 9_000_000, fill=-2)
    assert larger.ctypes.data == large.ctypes.data
    assert larger[[4, 5, len(large) - 1, len(large), -1]].tolist() == [4, -1, -1, -2, -2]


def test_a_hash_set_holds_what_it_was_given():
    rng, hashes, twin = np.random.default_rng(0), HashSet(), set()
    for size in (0, 5, 1, 40, 3, 300, 2):
        hashes.add(new := rng.integers(0, 1000, size, np.uint64))
        twin |= set(new.tolist())
        assert set(np.flatnonzero(hashes.holds(np.arange(1000, dtype=np.uint64))).tolist()) == twin
