"""Stored events: Arrow IPC files whose ids are dictionaries, so that a restart interns each id once a file."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...state.ids.interner import Interner
from ...state.ids.texts import Texts
from ...state.links.events import Events
from .disk import Damaged, check_version, write_blob
from .manifest import Segment

FORMAT = 1
FOLDER = "segments"
MOST_EVENTS = 4_000_000
_MERGE_AT = 8


def write_segment(path: Path, parts: Sequence[Events]) -> Segment:
    columns = {
        "user": _dictionary([part.user for part in parts]),
        "item": _dictionary([part.item for part in parts]),
        "time_ns": np.concatenate([part.time_ns for part in parts]),
    }
    if any(part.rating is not None for part in parts):
        columns["rating"] = np.concatenate([part.ratings() for part in parts])
    batch = pa.record_batch(columns, metadata={"firstlight.format": str(FORMAT)})
    content = pa.BufferOutputStream()
    with pa.ipc.new_file(content, batch.schema) as writer:
        writer.write_batch(batch)
    blob = write_blob(path, content.getvalue())
    rated = int(np.count_nonzero(~np.isnan(columns["rating"]))) if "rating" in columns else 0
    return Segment(blob.name, blob.crc32, len(batch), rated)


def read_segment(path: Path, segment: Segment, content: pa.Buffer) -> Events:
    if zlib.crc32(content) != segment.crc32:
        raise Damaged(path, "its checksum does not match")
    reader = pa.ipc.open_file(content)
    check_version(path, int(reader.schema.metadata[b"firstlight.format"]), FORMAT)
    batch = reader.get_batch(0)
    rating = batch["rating"].to_numpy() if "rating" in batch.schema.names else None
    return Events(Texts.from_arrow(batch["user"]), Texts.from_arrow(batch["item"]), batch["time_ns"].to_numpy(), rating)


def due_for_merging(segments: Sequence[Segment]) -> int:
    """How many of the newest segments to merge now, if any.

    The oldest of them must at least double, so an event is rewritten only a logarithmic number of times.
    """
    count, total = 0, 0
    for taken, segment in enumerate(reversed(segments), 1):
        if total + segment.events > MOST_EVENTS:
            break
        if taken >= _MERGE_AT and segment.events <= total:
            count = taken
        total += segment.events
    return count


def _dictionary(parts: Sequence[Texts]) -> pa.Array:
    names = Interner()
    codes = np.concatenate([names.intern(part) for part in parts])
    # A part's own dictionary may hold ids that no row uses, such as one being forgotten.
    used = np.zeros(len(names), bool)
    used[codes] = True
    if not used.all():
        codes = (np.cumsum(used, dtype=np.uint32) - 1)[codes]
    return pa.DictionaryArray.from_arrays(
        codes.view(np.int32), names.texts(np.flatnonzero(used)).to_arrow(), safe=False
    )
