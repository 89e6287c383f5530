"""Id interning: each distinct text gets the next whole number."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, grown
from .hashing import mix, text_hash, text_word
from .kernel import inline, leaf, prefetch
from .texts import Texts

MISSING = 0xFFFFFFFF
"""What `find` gives for an unknown text."""

_BLOCK = 256  # texts whose cache misses overlap
_PLACE_BITS = np.uint64(36)
_PLACE_MASK = np.uint64(2**36 - 1)
_HALF = np.uint64(32)


class Store(NamedTuple):
    """The arrays of a `Names`, for kernels."""

    slots: Array  # open addressing; a slot is 0, or 28 bits of hash above the place of an entry in `words`
    words: Array  # entries: a word of length and number, then the text padded with zeros to whole words
    places: Array  # by number, where the entry starts


class Names:
    """Numbers follow first sight, so nothing that users see may depend on their order.

    Append-only: while one thread interns, others may read the texts of numbers they were given.
    """

    def __init__(self) -> None:
        self.store = Store(np.zeros(1024, np.uint64), np.zeros(1024, np.uint64), np.zeros(256, np.int64))
        self._count = 0
        self._used_words = 1  # place 0 marks an empty slot

    def __len__(self) -> int:
        return self._count

    def intern(self, texts: Texts) -> Array:
        """The uint32 number of each row, adding the texts not seen before."""
        entries = len(texts.offsets) - 1
        if texts.codes is not None and len(texts) < entries:
            return self.intern(_spelled_out(texts))
        self._make_room(entries, int(texts.offsets[-1] - texts.offsets[0]))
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
        numbers = np.empty(len(texts.offsets) - 1, np.uint32)
        hashes = np.empty(_BLOCK, np.uint64)
        count, used_words = _look_up(
            *self.store, texts.offsets, texts.data, add, self._count, self._used_words, hashes, numbers
        )
        if add:
            self._count, self._used_words = count, used_words
        return numbers if texts.codes is None else numbers.take(texts.codes)

    def _make_room(self, entries: int, size_bytes: int) -> None:
        slots, words, places = self.store
        most = self._count + entries
        if 3 * most > 2 * len(slots):
            larger = np.zeros(1 << (3 * most).bit_length(), np.uint64)
            _rehash(slots, larger, words.view(np.uint8), words)
            slots = larger
        self.store = Store(slots, grown(words, self._used_words + 2 * entries + size_bytes // 8), grown(places, most))


def _spelled_out(texts: Texts) -> Texts:
    """The same rows without codes, so that entries no row uses are left behind."""
    assert texts.codes is not None
    starts = texts.offsets[:-1][texts.codes]
    offsets = np.zeros(len(starts) + 1, np.int64)
    np.cumsum(texts.offsets[1:][texts.codes] - starts, out=offsets[1:])
    data = np.empty(offsets[-1], np.uint8)
    _copy_texts(texts.data, starts, offsets, data)
    return Texts(offsets, data)


@inline
def _home(slots: Array, hashed: np.uint64) -> int:
    # The top bits choose the slot, so a table grows by one pass in order.
    return np.int64((hashed >> _HALF) * np.uint64(len(slots)) >> _HALF)  # type: ignore[return-value]


@inline
def _same_text(words: Array, place: int, data: Array, start: int, length: int) -> bool:
    if words[place] >> _HALF != np.uint64(length):
        return False
    for word in range((length + 7) >> 3):
        if words[place + 1 + word] != text_word(data, start + 8 * word, length - 8 * word):
            return False
    return True


@leaf
def _look_up(
    slots: Array,
    words: Array,
    places: Array,
    offsets: Array,
    data: Array,
    add: bool,
    count: int,
    used_words: int,
    hashes: Array,
    numbers: Array,
) -> tuple[int, int]:
    last_slot = len(slots) - 1
    for first in range(0, len(numbers), _BLOCK):
        size = min(_BLOCK, len(numbers) - first)
        for i in range(size):
            hashes[i] = text_hash(data, offsets[first + i], offsets[first + i + 1] - offsets[first + i])
            prefetch(slots, _home(slots, hashes[i]))
        for i in range(size):
            prefetch(words, slots[_home(slots, hashes[i])] & _PLACE_MASK)
        for i in range(size):
            start = offsets[first + i]
            length = offsets[first + i + 1] - start
            tag = hashes[i] >> _PLACE_BITS
            slot = _home(slots, hashes[i])
            number = MISSING
            while slots[slot]:
                place = np.int64(slots[slot] & _PLACE_MASK)
                if slots[slot] >> _PLACE_BITS == tag and _same_text(words, place, data, start, length):
                    number = np.int64(words[place]) & MISSING
                    break
                slot = (slot + 1) & last_slot
            if add and number == MISSING:
                number = count
                slots[slot] = tag << _PLACE_BITS | np.uint64(used_words)
                places[number] = used_words
                words[used_words] = length << 32 | number
                for word in range((length + 7) >> 3):
                    words[used_words + 1 + word] = text_word(data, start + 8 * word, length - 8 * word)
                used_words += 1 + ((length + 7) >> 3)
                count += 1
            numbers[first + i] = number
    return count, used_words


@leaf
def _rehash(slots: Array, larger: Array, data: Array, words: Array) -> None:
    tag_is_enough = len(larger) <= 1 << 28
    for entry in slots:
        if entry:
            place = np.int64(entry & _PLACE_MASK)
            hashed = entry if tag_is_enough else text_hash(data, 8 * place + 8, np.int64(words[place] >> _HALF))
            slot = _home(larger, hashed)
            while larger[slot]:
                slot = (slot + 1) & (len(larger) - 1)
            larger[slot] = entry


@leaf
def _copy_texts(source: Array, starts: Array, offsets: Array, data: Array) -> None:
    for row in range(len(starts)):
        for byte in range(offsets[row + 1] - offsets[row]):
            data[offsets[row] + byte] = source[starts[row] + byte]


@inline
def _fnv1a(store: Store, number: int) -> np.uint64:
    place = store.places[number]
    value = np.uint64(0xCBF29CE484222325)
    for byte in range(np.int64(store.words[place] >> _HALF)):
        word = store.words[place + 1 + (byte >> 3)]
        value = (value ^ (word >> np.uint64(8 * (byte & 7)) & np.uint64(0xFF))) * np.uint64(0x100000001B3)
    return value


@inline
def lot(users: Store, user: int, items: Store, item: int) -> np.uint64:
    """Orders the links to one item that share a timestamp, by their ids alone and favouring nobody."""
    return mix(_fnv1a(users, user) ^ mix(_fnv1a(items, item)))
