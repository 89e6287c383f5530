"""Id interning: each distinct text gets a small whole number."""

from typing import Any, NamedTuple

import numpy as np

from ..errors import FirstlightError
from ..native.arrays import Array, Numbering, frozen, grown
from ..native.kernel import inline, leaf, prefetch
from ..native.probing import home, insert, search
from ..native.simd_text import WINDOW_BYTES, are_alike, words_at
from ..native.table import GrowingTable
from .hashing import text_hash
from .texts import Texts

MOST_IDS = 1_500_000_000
MISSING = 0xFFFFFFFF
"""What `find` gives for an unknown text."""

_BLOCK = 256  # texts whose cache misses overlap
_PLACE_MASK = np.uint64(2**36 - 1)
_ALL_ENTRIES = frozen(np.empty(0), np.uint32)
_FREE = np.uint64(1 << 63)  # in place of an entry's length and number, with the place of the next free entry
_FREE_SIZES = 2048  # entries of more words than this are not used again
_ONE, _HALF = np.uint64(1), np.uint64(32)


class Store(NamedTuple):
    """The arrays of an `Interner`, for kernels."""

    words: Array  # entries: a word of length and number, then the text padded with zeros to whole words
    places: Array  # by number, where the entry starts, or 0 if the number is free


class Interner:
    """Numbers follow first sight, so nothing that users see may depend on their order.

    While one thread interns, others may find texts, and read those of the numbers that are not released.
    """

    def __init__(self) -> None:
        self.store = Store(np.zeros(1024, np.uint64), np.zeros(256, np.int64))
        self._table = GrowingTable(np.uint64, 0.75)  # of the places of entries
        self._numbering = Numbering(0)
        self._used_words = 1  # place 0 marks an empty slot
        self._free_places = np.zeros(_FREE_SIZES, np.int64)  # by size in words, the first free entry
        self._reported = 0
        self._reused: list[Array] = []

    def __len__(self) -> int:
        """Every number is below this."""
        return self._numbering.end

    def intern(self, texts: Texts) -> Array:
        """The uint32 number of each row, adding the texts not seen before."""
        return self._look_up(texts, add=True)

    def find(self, texts: Texts) -> Array:
        """The number of each row, or `MISSING`."""
        return self._look_up(texts, add=False)

    def release(self, numbers: Array) -> None:
        """Wipe the texts of these distinct numbers. Their numbers and their room go to later ones."""
        _release(*self.store, frozen(numbers, np.uint32), self._free_places)
        self._numbering.free(numbers)

    def take_new(self) -> Array:
        """The numbers given out since this was last called."""
        new = np.concatenate([*self._reused, np.arange(self._reported, len(self), dtype=np.uint32)])
        self._reported, self._reused = len(self), []
        return new

    def number(self, text: str) -> int | None:
        number = _number(self._table.slots, self.store.words, np.frombuffer(text.encode(), np.uint8))
        return None if number == MISSING else number

    def texts(self, numbers: Array) -> Texts:
        store, numbers, offsets = self.store, frozen(numbers, np.uint32), np.empty(len(numbers) + 1, np.int64)
        data = np.empty(_add_up_lengths(*store, numbers, offsets), np.uint8)
        _copy_texts(store.words.view(np.uint8), store.places, numbers, offsets, data)
        return Texts(offsets, data)

    def all_texts(self) -> Texts:
        return self.texts(np.arange(len(self)))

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
        room = _Room(self._numbering.peek(entries if add else 0), self._used_words, self._free_places)
        scratch = np.empty((2, _BLOCK), np.int64), np.empty((2, _BLOCK), np.uint64)
        slots = self._table.slots
        added, used_words = _look_up(slots, *self.store, offsets, texts.data, chosen, add, room, *scratch, numbers)
        if added:
            reused, self._used_words = room.numbers[: self._numbering.take(added)].copy(), used_words
            self._table.inserted(added, reused, self._index)
            self._reused += [reused] if len(reused) and self._reported else []
        return numbers if codes is None else numbers.take(codes)

    def _make_room(self, entries: int, size_bytes: int) -> None:
        words, places = self.store
        if len(self) + entries > MOST_IDS:
            raise FirstlightError(f"a worker holds at most {MOST_IDS:,} users, and as many items; raise --workers")
        self._table.make_room(entries, len(self), self._index)
        most_words = self._used_words + 2 * entries + (size_bytes + WINDOW_BYTES) // 8
        self.store = Store(grown(words, most_words), grown(places, len(self) + entries))

    def _index(self, slots: Array, numbers: Array) -> None:
        _index(slots, *self.store, numbers, np.empty(_BLOCK, np.uint64))


class _Room(NamedTuple):
    """Where new texts go."""

    numbers: Array
    next_place: int
    free_places: Array


@inline
def _same_text(words: Array, place: np.uint64, data: Array, start: int, length: int) -> bool:
    stored = 8 * (np.int64(place) + 1)
    same = words[place] >> _HALF == np.uint64(length) and are_alike(data, start, words, stored, length)
    while same and length > WINDOW_BYTES:
        start, stored, length = start + WINDOW_BYTES, stored + WINDOW_BYTES, length - WINDOW_BYTES
        same = are_alike(data, start, words, stored, length)
    return bool(same)


@inline
def _slot_of(
    slots: Array, words: Array, slot: np.uint64, hashed: np.uint64, data: Array, start: int, length: int
) -> Any:
    """From the first slot that may be the text's, the one that is, or else the empty one where it would go."""
    while slots[slot] and not _same_text(words, slots[slot] & _PLACE_MASK, data, start, length):
        slot = search(slots, slot + _ONE, hashed, _PLACE_MASK)
    return slot


@inline
def _store_text(words: Array, place: int, data: Array, start: int, length: int) -> None:
    while length > 0:
        for word in words_at(data, start, length):
            if length > 0:
                words[place] = word
            place, start, length = place + 1, start + 8, length - 8


@inline
def _size(length: int) -> int:
    """Of an entry, in words."""
    return 1 + (length + 7 >> 3)


@leaf
def _look_up(
    slots: Array,
    words: Array,
    places: Array,
    offsets: Array,
    data: Array,
    chosen: Array,
    add: bool,
    room: _Room,
    spans: Array,
    scratch: Array,
    numbers: Array,
) -> tuple[int, int]:
    """Three passes over each block: two that fetch slots and entries, and one that finds them in the cache.

    Returns how many texts were added, and the words then in use.
    """
    added, used_words = 0, room.next_place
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
            start, length = starts[i], lengths[i]
            slot = _slot_of(slots, words, nearest[i], hashes[i], data, start, length)
            if slots[slot]:
                block_numbers[i] = words[slots[slot] & _PLACE_MASK]  # the low half
            elif add:
                number, size = np.int64(room.numbers[added]), _size(length)
                new = room.free_places[size] if size < len(room.free_places) else 0
                if new:
                    room.free_places[size] = words[new] & _PLACE_MASK
                else:
                    new, used_words = used_words, used_words + size
                block_numbers[i], places[number], words[new] = number, new, length << 32 | number
                _store_text(words, new + 1, data, start, length)
                slots[slot] = hashes[i] & ~_PLACE_MASK | np.uint64(new)
                added += 1
            else:
                block_numbers[i] = MISSING
    return added, used_words


@leaf
def _number(slots: Array, words: Array, text: Array) -> int:
    start: Any = np.int64(0)  # a literal would have the helpers compiled again
    hashed = text_hash(text, start, len(text))
    nearest = search(slots, home(slots, hashed), hashed, _PLACE_MASK)
    found = slots[_slot_of(slots, words, nearest, hashed, text, start, len(text))]
    return int(np.uint32(words[found & _PLACE_MASK]) if found else np.uint32(MISSING))


@leaf
def _index(slots: Array, words: Array, places: Array, numbers: Array, hashes: Array) -> None:
    for first in range(0, len(numbers), _BLOCK):
        block = numbers[first : first + _BLOCK]
        for i, number in enumerate(block):
            word, length = text_span(Store(words, places), number)
            hashes[i] = text_hash(words, 8 * word, length)  # type: ignore[arg-type]
            prefetch(slots, home(slots, hashes[i]))
        for i, number in enumerate(block):
            if places[number]:
                insert(slots, hashes[i], _PLACE_MASK, np.uint64(places[number]))


@leaf
def _release(words: Array, places: Array, numbers: Array, free_places: Array) -> None:
    for number in numbers:
        place, places[number] = places[number], 0
        size = _size(np.int64(words[place] >> _HALF))  # type: ignore[arg-type]
        words[place : place + size] = 0
        words[place] = _FREE
        if size < len(free_places):
            words[place], free_places[size] = _FREE | np.uint64(free_places[size]), place


@leaf
def _add_up_lengths(words: Array, places: Array, numbers: Array, offsets: Array) -> int:
    offsets[0] = 0
    for row, number in enumerate(numbers):
        offsets[row + 1] = offsets[row] + np.int64(words[places[number]] >> _HALF)
    return int(offsets[-1])


@leaf
def _copy_texts(source: Array, places: Array, numbers: Array, offsets: Array, data: Array) -> None:
    for row, number in enumerate(numbers):
        text, copy = source[8 * (places[number] + 1) :], data[offsets[row] : offsets[row + 1]]
        for byte in range(len(copy)):
            copy[byte] = text[byte]


@inline
def text_span(store: Store, number: int) -> tuple[int, np.int64]:
    """The word at which a text starts, and its length in bytes."""
    place = store.places[number]
    return place + 1, np.int64(store.words[place] >> _HALF)
