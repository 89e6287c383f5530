"""Shows how the start of a log or a topic is understood."""

import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..config.settings import Settings
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.units import rfc3339
from ..output.console import plain, print_table
from ..state.errors import FirstlightError
from ..state.links.events import Events
from ..stream.formats import limits
from ..stream.formats.awards import read_awards
from ..stream.formats.event_types import TypeCounts, describe_types
from ..stream.formats.log import Log
from ..stream.formats.records import RecordDecoder
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.kafka.peek import peek
from ..stream.kafka.settings import KafkaSettings
from ..stream.live.backfill import history_settings
from ..stream.live.settings import LiveSettings
from .assembly import needs_ratings
from .settings_fit import SettingsFit, review_types

_SHOWN_EVENTS = 10
_PEEKED_RECORDS = 1000


def check(logs: tuple[str, ...], whole: bool, settings: Settings) -> None:
    print("The settings are valid.")
    if path := settings[PerceptiveSettings].awards:
        print(f"Awards in {plain(path)}: {len(read_awards(path, settings[ReadSettings]).item):,}.")
    kafka, live = settings[KafkaSettings], settings[LiveSettings]
    reading = (
        (settings[ReadSettings], set[str]()) if logs else history_settings(live.backfill_with, settings[ReadSettings])
    )
    if logs := logs or live.backfill:
        _check_log(logs, whole, settings, *reading)
    if kafka.brokers or kafka.topic:
        _check_topic(settings, needs_ratings(settings))
    elif not logs:
        print("To see events, give a LOG, or --brokers and --topic.")


@dataclass
class _Findings:
    types: TypeCounts
    first_events: list[list[str]] = field(default_factory=list)
    events: int = 0
    filtered: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    first_places: dict[str, str] = field(default_factory=dict)

    def add_events(self, events: Events, filtered: int) -> None:
        self.events += len(events)
        self.filtered += filtered
        first = events.take(np.arange(min(len(events), _SHOWN_EVENTS - len(self.first_events))))
        rows = zip(first.user.to_list(), first.item.to_list(), first.time_ns, first.ratings(), strict=True)
        for (user, item, time_ns, rating), removed in zip(rows, first.removals(), strict=True):
            shown = "(removal)" if removed else "" if np.isnan(rating) else f"{rating:g}"
            self.first_events.append([user, item, rfc3339(time_ns), shown])

    def add_reject(self, reason: str, place: str) -> None:
        self.reasons[reason] += 1
        self.first_places.setdefault(reason, place)

    def show(self, source: str, mapping: str) -> None:
        print(f"\n{source} reads as: {plain(mapping)}.")
        if self.events:
            print_table(["user", "item", "time (UTC)", "rating"], self.first_events, range(3, 4))
        others = f" Left out: {self.filtered:,}." if self.filtered else ""
        print(f"Events: {self.events:,}. Rejected: {self.reasons.total():,}.{others}")
        for reason, count in self.reasons.most_common():
            print(plain(f"  {count:,}, first at {self.first_places[reason]}: {reason}"))
        for line in describe_types(self.types.summary(), most=limits.LISTED_TYPES):
            print(plain(line))


def _check_log(
    logs: tuple[str, ...], whole: bool, settings: Settings, reading: ReadSettings, borrowed: set[str]
) -> None:
    fit, ratings = SettingsFit(settings), needs_ratings(settings)
    log = Log(logs, reading, ratings=ratings, keep_ratings=True, now_ns=time.time_ns(), borrowed=borrowed)
    findings, source = _Findings(TypeCounts(reading)), "The log"
    for chunk in log:
        if findings.events >= _SHOWN_EVENTS and not whole:
            source = "The start of the log"
            break
        fit.see(chunk.events)
        findings.add_events(chunk.events, chunk.filtered)
        for file, line, reason, _ in () if chunk.rejects is None else chunk.rejects.iter_rows():
            findings.add_reject(reason, f"{file}:{line}")
        findings.reasons.update(chunk.left_out)
        findings.types.update(chunk.types)
    findings.show(source, log.mapping)
    if source == "The log":
        fit.report_unmatched(whole_log=True)
        if not borrowed:
            review_types(findings.types, reading)


def _check_topic(settings: Settings, ratings: bool) -> None:
    decoder = RecordDecoder(settings[ReadSettings], settings[RecordSettings], ratings=ratings)
    values, times_ms = peek(settings[KafkaSettings], _PEEKED_RECORDS)
    if not values:
        print("\nThe topic was reached, and has no records yet.")
        return
    decoded = decoder.decode(values, time.time_ns(), times_ms)
    SettingsFit(settings).see(decoded.events)
    findings = _Findings(decoder.types)
    findings.add_events(decoded.events, decoded.filtered)
    for row, reason in decoded.rejects:
        findings.add_reject(reason, f"record {row + 1}")
    findings.show("The start of the topic", decoder.mapping)
    if decoded.rejects and not findings.events:
        raise FirstlightError("none of the topic's first records is a usable event")
