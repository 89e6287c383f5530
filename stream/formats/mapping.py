"""Which column or field holds the user, the item, the time and so on."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from ...state.errors import FirstlightError
from .batch import Role
from .settings import ReadSettings

Mapping: TypeAlias = dict[Role, str]

_ID = "(id|ids|uuid|key|code|no|number)?"
_USUAL_NAMES: dict[Role, re.Pattern[str]] = {
    "user": re.compile(
        f"uid|(user|customer|cust|client|visitor|member|account|reviewer|buyer|actor|person|player|listener){_ID}"
    ),
    "item": re.compile(
        "iid|sku|asin|isbn|(item|product|movie|film|book|song|track|artist|video|article|post|story|game|app|repo"
        f"|business|listing|content|stock){_ID}"
    ),
    "time": re.compile(
        "(unix|epoch|createdutc|(unix|epoch)?(event|created?|creation|occurred|invoice|order|purchased?|transaction"
        "|review|rating|rated|visit|click|posted)?(timestamp|tstamp|ts|time|datetime|date|at|on)(?<!^at)(?<!^on))"
        "(utc|s|sec|seconds|ms|millis|us|micros|ns)?|created|when"
    ),
    "rating": re.compile("(user|star|book|movie|review)?ratings?|stars|overall"),
    "type": re.compile("(event|action|interaction|behaviou?r)(type|name)?|type"),
}
_FALLBACK_NAMES: dict[Role, re.Pattern[str]] = {
    "user": re.compile("username|login|author(id)?"),
    "item": re.compile("(item|product|movie)(name|title)|parentasin|url"),
    "rating": re.compile("score"),
}
_FLAGS: dict[Role, str] = {
    "user": "--user",
    "item": "--item",
    "time": "--time",
    "rating": "--rating",
    "type": "--event-field",
}


class UnclearError(FirstlightError):
    """The records seen so far do not show how to read the source."""


class MissingColumnError(UnclearError):
    """No name fits a role that must be filled."""


@dataclass(frozen=True)
class Wanted:
    """The roles to look for, each with the name the user gave it, if any."""

    given: dict[Role, str | None]
    optional: Collection[Role] = ()

    @classmethod
    def for_events(cls, settings: ReadSettings, *, ratings: bool, keep_ratings: bool) -> "Wanted":
        given: dict[Role, str | None] = {"user": settings.user, "item": settings.item, "time": settings.time}
        if ratings or keep_ratings:
            given["rating"] = settings.rating
        if settings.event_type:
            given["type"] = settings.event_field
        optional: list[Role] = [] if ratings or settings.rating else ["rating"]
        return cls(given, optional)

    def count_in(self, names: Sequence[str]) -> int:
        """How many of the roles these names could fill."""
        return sum(bool(self.candidates(role, names)) for role in self.given)

    def find_in(self, *choices: Sequence[str]) -> Mapping:
        """Each role is looked for in the first list of names that has any candidate for it."""
        names = choices[-1]
        mapping: Mapping = {}
        for role, given in self.given.items():
            found = next(filter(None, (self.candidates(role, each) for each in choices)), [])
            if len(found) == 1:
                mapping[role] = found[0]
            elif len(found) > 1 and not (role == "rating" and role in self.optional):
                if len(set(found)) == 1:
                    raise FirstlightError(f"{len(found)} columns are named {found[0]!r}; rename all but one")
                either = " or ".join(map(repr, found))
                raise FirstlightError(f"the {role} could be {either}; choose with {_FLAGS[role]}")
            elif role not in self.optional:
                if given:
                    raise MissingColumnError(f"{_FLAGS[role]}: there is no {given!r} among {_listed(names)}")
                raise MissingColumnError(f"found no {role} among {_listed(names)}; name it with {_FLAGS[role]}")
        if "user" in mapping and mapping["user"] == mapping.get("item"):
            raise FirstlightError(f"{mapping['user']!r} cannot be both the user and the item")
        return mapping

    def candidates(self, role: Role, names: Sequence[str]) -> list[str]:
        if given := self.given[role]:
            return [name for name in names if name == given] or [
                name for name in names if name.strip().casefold() == given.strip().casefold()
            ]
        free = [name for name in names if name not in self.given.values()]
        for pattern in filter(None, (_USUAL_NAMES[role], _FALLBACK_NAMES.get(role))):
            # `user.id` counts as `userid`. Only if nothing fits are outer names left off, as in `payload.user.id`.
            for outer in range(4):
                if found := [name for name in free if pattern.fullmatch(_letters(name, outer))]:
                    return found
        return []


def describe(mapping: Mapping) -> str:
    return ", ".join(f"{role} = {name if name.isprintable() else repr(name)}" for role, name in mapping.items())


@lru_cache(4096)
def _letters(name: str, outer: int) -> str:
    untyped = re.sub(r":(token|float)$|\(.*\)$", "", name.strip())  # RecBole's `user_id:token`, or `Time (UTC)`
    return re.sub(r"[\W_]", "", "".join(untyped.split(".")[outer:])).casefold()


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:20])
    return f"{shown} and {len(names) - 20} more" if len(names) > 20 else shown or "no fields"
