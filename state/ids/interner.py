"""Id interning: each distinct text gets the next whole number."""

from typing import NamedTuple

import numpy as np

from ..errors import FirstlightError
from ..native.arrays import Array, frozen, grown
from ..native.kernel import inline, leaf, prefetch
from ..native.probing import empty_table, home, insert, search
from ..native.simd_text import WINDOW_BYTES, are_alike, words_at
from .hashing import text_hash
from .texts import Texts

MOST_IDS = 1_500_000_000
MISSING = 0xFFFFFFFF
"""What `find` gives for an unknown text."""

_BLOCK = 256  # texts whose cache misses overlap
_PLACE_MASK = np.uint64(2**36 - 1)
_ALL_ENTRIES = frozen(np.empty(0), np.uint32)
_ONE, _HALF = np.uint64(1), np.uint64(32)


class Store(NamedTuple):
    """The arrays of a `Interner`, for kernels."""

    slots: Array  # a table of the places of entries in `words`
    words: Array  # entries: a word of length and number, then the text padded with zeros to whole words
    places: Array  # by number, where the entry starts


class Interner:
    """Numbers follow first sight, so nothing that users see may depend on their order.

    Append-only: while one thread interns, others may read the texts of numbers they were given.
    """

    def __init__(self) -> None:
        self.store = Store(empty_table(1024, np.uint64), np.zeros(1024, np.uint64), np.zeros(256, np.int64))
        self._count = 0
        self._used_words = 1  # place 0 marks an empty slot

    def __len__(self) -> int:
        return self._count

    def intern(self, texts: Texts) -> Array:
        """The uint32 number of each row, adding the texts not seen before."""
        return self._look_up(texts, add=True)

    def find(self, texts: Texts) -> Array:
        """The number of each row, or `MISSING`."""
        return self._look_up(texts, add=False)

    def number(self, text: str) -> int | None:
        number = int(self.find(Texts.of([text]))[0])
        return None if number == MISSING else number

    def texts(self, numbers: Array) -> Texts:
        store, numbers = self.store, numbers.astype(np.int64)
        offsets = np.zeros(len(numbers) + 1, np.int64)
        np.cumsum(store.words[store.places[numbers]] >> _HALF, out=offsets[1:].view(np.uint64))
        data = np.empty(offsets[-1], np.uint8)
        _copy_texts(store.words.view(np.uint8), (store.places[numbers] + 1) * 8, offsets, data)
        return Texts(offsets, data)

    def text(self, number: int) -> str:
        store = self.store
        place = int(store.places[number])
        length = int(store.words[place] >> _HALF)
        return store.words[place + 1 :].view(np.uint8)[:length].tobytes().decode()

    def _look_up(self, texts: Texts, add: bool) -> Array:
        offsets, codes = texts.offsets, texts.codes
        chosen, entries = _ALL_ENTRIES, len(offsets) - 1
        if codes is not None and len(codes) < entries:  # fewer rows than entries, so look the rows up
            chosen, entries, codes = frozen(codes, np.uint32), len(codes), None
        if add:
            self._make_room(entries, int(offsets[-1] - offsets[0]))
        numbers = np.empty(entries, np.uint32)
        room = np.empty((2, _BLOCK), np.int64), np.empty((2, _BLOCK), np.uint64), numbers
        used = _look_up(*self.store, offsets, texts.data, chosen, add, self._count, self._used_words, *room)
        if add:
            self._count, self._used_words = used
        return numbers if codes is None else numbers.take(codes)

    def _make_room(self, entries: int, size_bytes: int) -> None:
        slots, words, places = self.store
        most = self._count + entries
        if most > MOST_IDS:
            raise FirstlightError(f"a worker holds at most {MOST_IDS:,} users, and as many items; raise --workers")
        if 4 * most > 3 * len(slots):
            larger = empty_table(min(1 << (2 * most).bit_length(), 2**31), np.uint64)
            _rehash(slots, larger)
            slots = larger
        most_words = self._used_words + 2 * entries + (size_bytes + WINDOW_BYTES) // 8
        self.store = Store(slots, grown(words, most_words), grown(places, most))


@inline
def _same_text(words: Array, place: np.uint64, data: Array, start: int, length: int) -> bool:
    stored = 8 * (np.int64(place) + 1)
    same = words[place] >> _HALF == np.uint64(length) and are_alike(data, start, words, stored, length)
    while same and length > WINDOW_BYTES:
        start, stored, length = start + WINDOW_BYTES, stored + WINDOW_BYTES, length - WINDOW_BYTES
        same = are_alike(data, start, words, stored, length)
    return bool(same)


@inline
def _store_text(words: Array, place: int, data: Array, start: int, length: int) -> None:
    """Writes whole windows, and so some zeros past the entry's end."""
    while length > 0:
        words[place], words[place + 1], words[place + 2], words[place + 3] = words_at(data, start, length)
        place, start, length = place + 4, start + WINDOW_BYTES, length - WINDOW_BYTES


@leaf
def _look_up(
    slots: Array,
    words: Array,
    places: Array,
    offsets: Array,
    data: Array,
    chosen: Array,
    add: bool,
    count: int,
    used_words: int,
    spans: Array,
    scratch: Array,
    numbers: Array,
) -> tuple[int, int]:
    """Three passes over each block: two that fetch slots and entries, and one that finds them in the cache."""
    starts, lengths, hashes, nearest = spans[0], spans[1], scratch[0], scratch[1]
    for first in range(0, len(numbers), _BLOCK):
        block_numbers = numbers[first : first + _BLOCK]
        for i in range(len(block_numbers)):
            entry = np.uint64(chosen[np.uint64(first + i)]) if len(chosen) else np.uint64(first + i)
            start, length = offsets[entry], offsets[entry + _ONE] - offsets[entry]
            hashed = text_hash(data, start, length)
            starts[i], lengths[i], hashes[i] = start, length, hashed
            prefetch(slots, home(slots, hashed))
        for i in range(len(block_numbers)):
            slot = search(slots, home(slots, hashes[i]), hashes[i], _PLACE_MASK)
            nearest[i], place = slot, slots[slot] & _PLACE_MASK
            prefetch(words, place)
            prefetch(words, place + np.uint64(WINDOW_BYTES // 8))
        for i in range(len(block_numbers)):
            start, length, slot = starts[i], lengths[i], nearest[i]
            while slots[slot] and not _same_text(words, slots[slot] & _PLACE_MASK, data, start, length):
                slot = search(slots, slot + _ONE, hashes[i], _PLACE_MASK)
            if slots[slot]:
                block_numbers[i] = words[slots[slot] & _PLACE_MASK]  # the low half
            elif add:
                slots[slot] = hashes[i] & ~_PLACE_MASK | np.uint64(used_words)
                block_numbers[i], places[count], words[used_words] = count, used_words, length << 32 | count
                _store_text(words, used_words + 1, data, start, length)
                count, used_words = count + 1, used_words + 1 + (length + 7 >> 3)
            else:
                block_numbers[i] = MISSING
    return count, used_words


@leaf
def _rehash(slots: Array, larger: Array) -> None:
    for entry in slots:
        if entry:  # its 28 bits of hash are enough to choose among the groups
            insert(larger, entry, _PLACE_MASK, entry & _PLACE_MASK)


@leaf
def _copy_texts(source: Array, starts: Array, offsets: Array, data: Array) -> None:
    for row in range(len(starts)):
        for byte in range(offsets[row + 1] - offsets[row]):
            data[offsets[row] + byte] = source[starts[row] + byte]


@inline
def text_span(store: Store, number: int) -> tuple[int, np.int64]:
    """The word at which a text starts, and its length in bytes."""
    place = store.places[number]
    return place + 1, np.int64(store.words[place] >> _HALF)
