"""Stored events: Arrow IPC files that never change, and when to merge them."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...state.ids.texts import as_series
from ...state.links.events import Events
from .disk import Damaged, check_version, write_blob
from .encoding import from_batch
from .manifest import Segment

FORMAT = 2  # adds the column `removed`
FOLDER = "segments"
MOST_EVENTS = 4_000_000
MOST_BYTES = 256 * 2**20
_MERGE_AT = 8


def write_segment(path: Path, batch: pa.RecordBatch) -> Segment:
    batch, stream = batch.replace_schema_metadata({"firstlight.format": str(FORMAT)}), pa.BufferOutputStream()
    with pa.ipc.new_file(stream, batch.schema) as writer:
        writer.write_batch(batch)
    content = stream.getvalue()
    blob = write_blob(path, content)
    rated = np.count_nonzero(~np.isnan(as_series(batch["rating"]).to_numpy())) if "rating" in batch.schema.names else 0
    return Segment(blob.name, blob.crc32, len(batch), int(rated), len(content))


def read_segment(path: Path, segment: Segment, content: pa.Buffer) -> Events:
    return from_batch(open_arrow(path, content, segment.crc32, FORMAT).get_batch(0))


def open_arrow(path: Path, content: pa.Buffer, crc32: int, newest_format: int) -> pa.ipc.RecordBatchFileReader:
    """Refuses a stored file that is damaged or from a later release."""
    if zlib.crc32(content) != crc32:
        raise Damaged(path, "its checksum does not match")
    reader = pa.ipc.open_file(content)
    check_version(path, int(reader.schema.metadata[b"firstlight.format"]), newest_format)
    return reader


def fits(events: int, size: int) -> bool:
    """Whether one segment may hold this many events and bytes."""
    return events <= MOST_EVENTS and size <= MOST_BYTES


def grouped(parts: Iterable[Events]) -> Iterator[list[Events]]:
    """In order, as many at a time as fit in a segment."""
    group: list[Events] = []
    events = size = 0
    for part in filter(None, parts):
        part_size = part.nbytes
        if group and not fits(events + len(part), size + part_size):
            yield group
            group, events, size = [], 0, 0
        group.append(part)
        events, size = events + len(part), size + part_size
    if group:
        yield group


def due_for_merging(segments: Sequence[Segment]) -> Sequence[Segment]:
    """The neighbours to merge now, if any: new ones, or old ones that erasure and expiry have left small.

    The oldest of them must at least double, so an event is rewritten only a logarithmic number of times.
    """
    for end in range(len(segments), _MERGE_AT - 1, -1):
        due, events, size = segments[:0], 0, 0
        for start in reversed(range(end)):
            oldest = segments[start]
            if not fits(events + oldest.events, size + oldest.size):
                break
            if end - start >= _MERGE_AT and oldest.events <= events:
                due = segments[start:end]
            events, size = events + oldest.events, size + oldest.size
        if due:
            return due
    return ()
