"""Bounds the memory of typed columns, whose encodings let a few stored bytes stand for gigabytes."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ...state.errors import FirstlightError
from ...state.native.arrays import Array
from . import limits

_OFFSETS = {pa.string(): np.int32, pa.binary(): np.int32, pa.large_string(): np.int64, pa.large_binary(): np.int64}
_FRAME_MAGICS = (0xFD2FB528, 0x184D2204)  # zstd and LZ4


def spans(row_bytes: Array) -> Iterator[tuple[int, int]]:
    """The start and end of each run of rows that makes a batch."""
    ends = np.cumsum(row_bytes) // limits.BATCH_BYTES
    return pairwise([0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(row_bytes)])


def value_bytes(column: pa.Array) -> Array:
    """The size of each value once it is decoded, or a single 0 for a column of numbers."""
    kind, start, end = column.type, column.offset, column.offset + len(column)
    if pa.types.is_dictionary(kind):
        entries = value_bytes(column.dictionary)
        if entries.max(initial=0) * len(column) <= limits.BATCH_BYTES:
            return np.array([entries.max(initial=0)])
        codes = np.frombuffer(column.indices.buffers()[1], f"u{kind.index_type.byte_width}", end)[start:]
        return entries.take(codes, mode="clip")  # that of a null may be anything
    if len(column) and kind in _OFFSETS:
        return np.diff(np.frombuffer(column.buffers()[1], _OFFSETS[kind], end + 1)[start:])
    if len(column) and kind in (pa.string_view(), pa.binary_view()):
        return np.frombuffer(column.buffers()[1], np.int32, 4 * end)[4 * start :: 4]
    return np.array([kind.byte_width if pa.types.is_fixed_size_binary(kind) else 0])


def with_short_entries(column: pa.Array) -> pa.Array:
    """Cuts a dictionary's overlong entries, which stay too long to be ids, so that no row copies one whole."""
    if not pa.types.is_dictionary(column.type) or value_bytes(column.dictionary).max(initial=0) <= limits.ID_BYTES:
        return column
    entries = column.dictionary
    cut = [entry and entry[: limits.ID_BYTES + 1] for entry in entries.to_pylist()]
    kind = pa.large_binary() if pa.types.is_fixed_size_binary(entries.type) else entries.type
    return pa.DictionaryArray.from_arrays(column.indices, pa.array(cut, kind))


def refuse_expansion(unpacked_bytes: int, stored_bytes: int) -> None:
    if unpacked_bytes > max(limits.FREELY_UNPACKED_BYTES, limits.EXPANSION * stored_bytes):
        raise FirstlightError(limits.TOO_DENSE)


def check_arrow_messages(content: pa.Buffer) -> None:
    """Arrow unpacks a whole record batch at once. Each compressed buffer in one starts with its full size."""
    for message in pa.ipc.MessageReader.open_stream(content):
        words = np.frombuffer(message.body or b"", np.int64, (message.body.size if message.body else 0) // 8)
        if len(words) > 1 and (words[0] == -1 or words[1] & 0xFFFFFFFF in _FRAME_MAGICS):
            sizes = words[:-1][np.isin(words[1:].view(np.uint32)[::2], _FRAME_MAGICS)]
            refuse_expansion(int(sizes[(sizes > 0) & (sizes < 2**44)].sum()), words.nbytes)
