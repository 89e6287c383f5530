"""What a run may do when its settings differ from those that a state folder last had."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from ...state.errors import FirstlightError
from ..formats.settings import split_types
from .manifest import Manifest

_log = logging.getLogger(__name__)


def review_settings(stored: Manifest, settings: Mapping[str, Any], reading: Collection[str], ratings: bool) -> None:
    """Scores are folded again from the stored events, so only a change to what was stored is refused.

    `reading` names the settings that turn records into events, and `ratings` says whether scoring needs them.
    """
    if not stored.events:
        return
    was, now = (sorted(each.get("event_type", ())) for each in (stored.settings, settings))
    if was != now:
        raise FirstlightError(
            f"--event-type was {', '.join(was) or 'not set'} when the stored events were read, and their types are "
            "not kept; put it back, or use a new state folder"
        )
    unrated = stored.events - sum(segment.rated for segment in stored.segments)
    if ratings and unrated == stored.events and not stored.progress.guard.stopped:  # which has them read again
        name = "--awards" if settings["min_rating"] is None else "--min-rating"
        raise FirstlightError(f"{name} needs ratings, and the stored events have none; use a new state folder")
    if ratings and unrated:
        _log.warning("Stored events that have no rating, and so count as rated too low: %d", unrated)
    _review_types(stored.settings, settings)
    for name in sorted(stored.settings.keys() & settings.keys()):
        if (was := stored.settings[name]) != (now := settings[name]):
            reach = "records read from now on" if name in reading else "all events, stored and new"
            _log.info("The setting %s was %r and is now %r, for %s", name, was, now, reach)


def _review_types(stored: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    """A type may be named later, as that is how an unclear one is settled. But stored removals cannot be undone."""
    if dropped := _types(stored, "remove_type") - _types(settings, "remove_type"):
        raise FirstlightError(
            f"--remove-type had {', '.join(sorted(dropped))} when the stored events were read, and the links that "
            "they withdrew cannot be brought back; put it back, or use a new state folder"
        )
    for name, flag in (("remove_type", "--remove-type"), ("ignore_type", "--ignore-type")):
        if changed := _types(stored, name) ^ _types(settings, name):
            _log.warning(
                "%s has changed for %s. Stored events of such a type stay as they were taken; for those that were "
                "left out, or are now removals, give --reread-from",
                flag,
                ", ".join(sorted(changed)),
            )


def _types(settings: Mapping[str, Any], name: str) -> set[str]:
    return {each.casefold() for each in split_types(settings.get(name, ()))}
