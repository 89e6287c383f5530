"""Finds the event type in JSON records, where it may be on a few records only, such as the removals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import limits
from .batch import LOOSE_TYPES
from .event_types import Meaning, meaning_of
from .lines import Block
from .mapping import Mapping, type_keys_pattern, with_type_fields
from .objects import field_paths, locate, sample_objects
from .settings import ReadSettings


def with_types_in(block: Block, mapping: Mapping, settings: ReadSettings) -> Mapping:
    """The mapping with any further type fields that the block's records have. Cheap if there are none."""
    if settings.event_type or settings.event_field:
        return with_type_fields(mapping, [settings.event_field or ""], settings)
    while block.holds(pattern := type_keys_pattern(mapping)):
        rows = np.flatnonzero(block.matching(pattern))
        sample = sample_objects(block.lines(rows[:: len(rows) // limits.SAMPLE_RECORDS + 1]))
        if (wider := with_type_fields(mapping, field_paths(sample), settings)) == mapping:
            break
        mapping = wider
    return mapping


class TypeFields:
    """For a stream of JSON texts or dictionaries. A field that was once seen is read from then on."""

    def __init__(self, settings: ReadSettings) -> None:
        self._settings = settings
        self._found: Mapping = {}

    def added_to(self, mapping: Mapping, records: list[Any]) -> Mapping:
        mapping = with_type_fields(mapping, list(self._found.values()), self._settings)
        try:
            block = Block.of(records)
        except TypeError:  # some were decoded by a schema, and one record of each shape shows their fields
            shapes = {tuple(record): record for record in records if isinstance(record, dict)}
            mapping = with_type_fields(mapping, field_paths([*shapes.values()]), self._settings)
            block = Block.of([record for record in records if isinstance(record, bytes)])
        mapping = with_types_in(block, mapping, self._settings)
        self._found = {role: name for role, name in mapping.items() if role in LOOSE_TYPES}
        return mapping


def has_no_link(sample: Sequence[dict[str, Any]], settings: ReadSettings) -> bool:
    """Whether the records' types explain why they have no rating."""
    fields = with_type_fields({}, field_paths(sample), ReadSettings(event_field=settings.event_field)).values()

    def is_link(record: dict[str, Any]) -> bool:
        names = [str(name) for field in fields if (name := locate(record, field)[1]) is not None]
        return all(meaning_of(name, settings) == Meaning.LINK for name in names)

    return bool(sample) and not any(map(is_link, sample))
