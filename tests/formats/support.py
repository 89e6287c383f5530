"""Reads a source to its end, as plain values."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

from firstlight.stream.formats.log import Log
from firstlight.stream.formats.records import RecordDecoder
from firstlight.stream.formats.settings import ReadSettings, RecordSettings

SECOND = 10**9
T = 1_700_000_000
NOW_NS = 1_800_000_000 * SECOND


class Read(NamedTuple):
    events: list
    rejects: dict
    ratings: list
    filtered: int
    mapping: str

    @property
    def users(self):
        return [event[0] for event in self.events]

    @property
    def times(self):
        return [event[2] for event in self.events]


def read(source, ratings=False, keep_ratings=False, **settings):
    """`rejects` gives the reason for each line."""
    log = Log(source, ReadSettings(**settings), ratings=ratings, keep_ratings=keep_ratings, now_ns=NOW_NS)
    events, rejects, stars, filtered = [], {}, [], 0
    for chunk in log:
        events += triples(chunk.events)
        filtered += chunk.filtered
        if chunk.events.rating is not None:
            stars += [None if rating != rating else rating for rating in chunk.events.rating.tolist()]
        if chunk.rejects is not None:
            rejects |= dict(chunk.rejects.select("line", "reason").rows())
    return Read(events, rejects, stars, filtered, log.mapping)


def decoded(records, times_ms=None, **settings):
    """As the values of a topic."""
    decoder = RecordDecoder(ReadSettings(**settings), RecordSettings(), ratings=False)
    return decoder.decode([json.dumps(record).encode() for record in records], NOW_NS, times_ms)


def triples(events):
    return list(zip(events.user.to_list(), events.item.to_list(), events.time_ns.tolist(), strict=True))


def utc(*fields):
    return int(datetime(*fields, tzinfo=UTC).timestamp()) * SECOND
