"""Notices settings that are valid in themselves but do not fit the events, such as `--since 365d` on dated ones."""

import logging
import time
from collections.abc import Iterator

import numpy as np
import polars as pl

from ..config.settings import Settings, flag
from ..operators.rising.settings import RisingSettings
from ..operators.settings import ScoringSettings
from ..operators.units import date_ns, is_bare_minutes, is_from_zero, moment_ns, refuse_bare_minutes, rfc3339
from ..state.errors import FirstlightError
from ..state.ids.texts import Texts
from ..state.links.events import ALL_TIME, DAY_NS, EARLIEST_NS, LATEST_NS, Events, in_range
from ..state.native.arrays import Array
from ..stream.formats.event_types import TypeCounts
from ..stream.formats.settings import ReadSettings
from ..stream.formats.times import FLOOR_NS
from ..stream.runtime.settings import TickSettings

_log = logging.getLogger(__name__)


class SettingsFit:
    """Is shown every batch of events, and raises `FirstlightError` where the result would be wrong."""

    def __init__(self, settings: Settings) -> None:
        scoring, ticks, self._unit = (
            settings[ScoringSettings],
            settings.get(TickSettings),
            settings[ReadSettings].time_unit,
        )
        self._bounds = {name: text for name, text in (("--since", scoring.since), ("--until", scoring.until)) if text}
        durations = {"--horizon": settings[RisingSettings].horizon, "--every": ticks.every if ticks else None}
        self._minutes = {name: text for name, text in durations.items() if text and is_bare_minutes(text)}
        self._earliest_ns, self._latest_ns, self._began_ns = LATEST_NS, EARLIEST_NS, time.time_ns()
        self._is_empty, self._range_ns = True, scoring.range_ns  # all time, once an event has been in it
        self._users, self._items = _IgnoredIds("user", scoring.ignore_user), _IgnoredIds("item", scoring.ignore_item)

    def see(self, events: Events) -> None:
        self._is_empty &= not len(events)
        if self._range_ns != ALL_TIME and in_range(events.time_ns, self._range_ns).any():
            self._range_ns = ALL_TIME
        self._see_times(events.time_ns)
        self._users.see(events.user, events.item)
        self._items.see(events.item, events.user)

    def include(self, later: "SettingsFit") -> None:
        """As if it had also seen the events of the log's next share, or of another worker."""
        self._is_empty &= later._is_empty
        self._range_ns = ALL_TIME if later._range_ns == ALL_TIME else self._range_ns
        self._users.include(later._users)
        self._items.include(later._items)
        if later._earliest_ns <= later._latest_ns:
            self._refuse_minutes_among_months(np.array([later._earliest_ns, later._latest_ns]))

    def _see_times(self, time_ns: Array) -> None:
        if not len(time_ns) or not (self._bounds or self._minutes):
            return
        are_dates = self._unit not in ("m", "h", "d") and time_ns.max() >= FLOOR_NS
        for name, text in self._bounds.items():
            if are_dates:
                date_ns(text, name)
            elif self._unit and time_ns.max() < FLOOR_NS <= moment_ns(text, name) and not is_from_zero(text):
                raise FirstlightError(
                    f"{name} {text} is a date, but the times are plain steps, which reach {rfc3339(time_ns.max())[:4]}"
                    f" when counted from 1970; give a duration from zero, such as 1500{self._unit}"
                )
        self._bounds = {}  # one source has one kind of times
        if are_dates:
            self._refuse_minutes_among_months(time_ns)

    def note_minutes(self) -> None:
        """For a run that may have no history to judge by."""
        for name, text in self._minutes.items():
            _log.info("%s %s is taken as minutes. For months, write %so", name, text, text)

    def report_unmatched(self, whole_log: bool = False) -> dict[str, list[str]]:
        """Warns once of the ignored ids that no event has had, and gives them by setting.

        Of a `whole_log` it refuses one that is plainly a slip for an id which is there.
        """
        if self._is_empty:
            return {}
        if self._range_ns != ALL_TIME and not whole_log:  # a replay's feed refuses this itself
            self._range_ns = ALL_TIME
            _log.warning("No event so far is within --since and --until")
        return {ids.setting: unseen for ids in (self._users, self._items) if (unseen := ids.report(whole_log))}

    def _refuse_minutes_among_months(self, time_ns: Array) -> None:
        self._earliest_ns = min(self._earliest_ns, int(time_ns.min()))
        self._latest_ns = max(self._latest_ns, int(time_ns.max()))
        # Only history counts, so that a process which has run well for months is not stopped.
        history_ns = self._latest_ns - self._earliest_ns - (time.time_ns() - self._began_ns)
        for name, text in self._minutes.items():
            if history_ns > float(text[:-1]) * 15 * DAY_NS:  # long enough for months to make sense
                refuse_bare_minutes(text, name)


def review_types(types: TypeCounts, settings: ReadSettings) -> None:
    """After a whole log, for the types and the field that were named but never seen."""
    if not types.listed and (settings.event_field or settings.remove_type or settings.ignore_type):
        field = f"has no {settings.event_field!r}" if settings.event_field else "shows no event types"
        raise FirstlightError(f"the log {field}; name the column or field that holds them with --event-field")
    seen = {name.casefold() for name in types.listed}
    for setting, names in (("--remove-type", settings.remove_types), ("--ignore-type", settings.ignore_types)):
        if unseen := [repr(name) for name in names if name.casefold() not in seen]:
            _log.warning("%s matches no event in the log: %s", setting, ", ".join(unseen))
    if unseen := [repr(name) for name in settings.event_types if name not in types.listed]:
        _log.warning("--event-type matches no event in the log: %s", ", ".join(unseen))


class _IgnoredIds:
    def __init__(self, role: str, ids: tuple[str, ...]) -> None:
        self.setting, self._other_role = f"ignore_{role}", "item" if role == "user" else "user"
        self.unseen, self._given = set(ids), set(ids)
        self._slips: dict[str, str] = {}

    def see(self, ids: Texts, other_ids: Texts) -> None:
        if not self.unseen or not len(ids):
            return
        meant = {variant: given for given in sorted(self.unseen) for variant in _variants(given)}
        found = _among(ids, [*self.unseen, *meant])
        self.unseen -= found
        for given in _among(other_ids, [*self.unseen]):
            self._slips.setdefault(given, f"it is the id of {'an item' if self._other_role == 'item' else 'a user'}")
        for variant in sorted(found - self._given):
            advice = "; repeat the flag for each id" if "," in meant[variant] else ""
            self._slips[meant[variant]] = f"there is {variant!r}{advice}"

    def include(self, later: "_IgnoredIds") -> None:
        self.unseen &= later.unseen
        for given, slip in later._slips.items():
            if given not in self._slips or slip.startswith("there is"):  # as in `see`
                self._slips[given] = slip

    def report(self, whole_log: bool) -> list[str]:
        unseen, self.unseen = sorted(self.unseen), set()
        name, extent = flag(self.setting), "in the log" if whole_log else "so far"
        for given in filter(self._slips.__contains__, unseen):
            message = f"{name} {given!r} matches no event {extent}, but {self._slips[given]}"
            # Users and items are often both numbered, so a number that is the other's id shows nothing.
            if whole_log and not (given.isdecimal() and self._slips[given].startswith("it is")):
                raise FirstlightError(message)
            _log.warning("%s", message)
        if plain := [repr(given) for given in unseen if given not in self._slips]:
            more = f" and {len(plain) - 10:,} more" if plain[10:] else ""
            _log.warning("%s matches no event %s: %s%s", name, extent, ", ".join(plain[:10]), more)
        return unseen


def _variants(given: str) -> Iterator[str]:
    """What a mistyped id may stand for."""
    for part in given.split(","):
        part = part.strip().strip("'\"")
        yield from (part, part.lower(), part.upper(), part.capitalize(), part.lstrip("0"), part.removesuffix(".0"))


def _among(ids: Texts, sought: list[str]) -> set[str]:
    column = ids.to_series()
    return set(column.filter(column.is_in(pl.Series(sought, dtype=pl.String).implode())).unique())
