"""Which column or field holds the user, the item, the time and so on."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ...state.errors import FirstlightError
from .batch import LOOSE_TYPES, Mapping, Role
from .changes import CHANGE, row_fields, with_changes
from .settings import ReadSettings

_TYPE_NAMES = [
    *(
        (subject, suffix)
        for subject in ("event", "action", "interaction", "behavior", "behaviour")
        for suffix in ("type", "name", "")
    ),
    ("type", ""),
]
TYPE_WORDS = (b"type", b"event", b"action", b"behavio")
"""Each of those names holds one of these."""
_ID = "(id|ids|uuid|key|code|no|number)?"
_USER = f"uid|(user|customer|cust|client|visitor|member|account|reviewer|buyer|actor|person|player|listener){_ID}"
_ITEM = (
    "iid|sku|asin|isbn|(item|product|movie|film|book|song|track|artist|video|article|post|story|game|app|repo"
    f"|business|listing|content|stock){_ID}"
)
_TIME = (
    "(unix|epoch|createdutc|(unix|epoch)?(event|created?|creation|occurred|invoice|order|purchased?|transaction"
    "|review|rating|rated|visit|click|posted|liked|starred|followed)?"
    "(timestamp|tstamp|ts|time|datetime|date|at|on)(?<!^at)(?<!^on))"
    "(utc|s|sec|seconds|ms|millis|us|micros|ns)?|created|when"
)
_TYPE = "|".join(map("".join, _TYPE_NAMES))
USUAL_NAMES: dict[Role, list[str]] = {
    "user": [_USER, "username|login|author(id)?"],
    "item": [_ITEM, "(item|product|movie)(name|title)|parentasin|url"],
    "time": [_TIME],
    "rating": ["(user|star|book|movie|review)?ratings?|stars|overall", "score"],
    "type": [_TYPE],
}
"""Patterns for a name's letters, in lower case. A later one counts only if no name fits those before it."""
_CONNECT = (
    "the records are in Kafka Connect's envelope, with text as the payload; write them with StringConverter, "
    "or reach into it with --query"
)


class UnclearError(FirstlightError):
    """The records seen so far do not show how to read the source."""


class MissingColumnError(UnclearError):
    """No name fits a role that must be filled."""


@dataclass(frozen=True)
class Wanted:
    """The roles to look for, each with the name the user gave it, if any."""

    given: dict[Role, str | None]
    optional: Collection[Role] = ()
    types: ReadSettings | None = None
    """Given, any fields that may hold event types are found too."""
    borrowed: Collection[Role] = ()
    """The roles whose given names are another source's, so that the usual ones will do where those are absent."""
    folders: Sequence[str] = ()
    """Columns that the file's path adds. Its own come first."""
    usual: dict[Role, list[str]] = field(default_factory=USUAL_NAMES.copy)
    flagless: Collection[Role] = ()
    """The roles that no flag can choose for, so that the first name that fits is taken."""

    @classmethod
    def for_events(
        cls, settings: ReadSettings, *, ratings: bool, keep_ratings: bool, borrowed: Collection[str] = ()
    ) -> "Wanted":
        given: dict[Role, str | None] = {"user": settings.user, "item": settings.item, "time": settings.time}
        if ratings or keep_ratings:
            given["rating"] = settings.rating
        if settings.category:
            given["category"] = settings.category
        if settings.event_type:
            given["type"] = settings.event_field
        optional: list[Role] = [] if ratings or settings.rating else ["rating"]
        roles = [*borrowed, *["type"] * ({"event_type", "event_field"} <= {*borrowed})]
        return cls(given, [*optional, *{"type", "category"}.intersection(roles)], settings, roles)

    def count_in(self, names: Sequence[str]) -> int:
        """How many of the roles these names could fill."""
        return sum(bool(self.candidates(role, names, {})) for role in self.given)

    def find_in(self, *choices: Sequence[str]) -> Mapping:
        """Each role is looked for in the first list of names that has any candidate for it."""
        names = choices[-1]
        mapping: Mapping = {}
        # A file of removals needs no ratings, so one that has types is refused only when it shows a link.
        is_typed = self.types is not None and bool("type" in self.given or with_type_fields({}, names, self.types))
        for role, given in self.given.items():
            found = next(filter(None, (self.candidates(role, each, mapping) for each in choices)), [])
            flag = "--event-field" if role == "type" else f"--{role}"
            if len(found) == 1 or (found and role in self.flagless):
                mapping[role] = found[0]
            elif len(found) > 1 and not (role == "rating" and role in self.optional):
                if len(set(found)) == 1:
                    raise FirstlightError(f"{len(found)} columns are named {found[0]!r}; rename all but one")
                joining = ", or join a date and a time of day with --query" if role == "time" else ""
                raise FirstlightError(
                    f"the {role} could be {' or '.join(map(repr, found))}; choose with {flag}{joining}"
                )
            elif role not in self.optional and not (role == "rating" and is_typed and not given):
                if {"schema.type", "payload"} <= {*names}:
                    raise MissingColumnError(_CONNECT)
                listed = _listed([*names, *self.folders])
                lack = (
                    f"{flag}: there is no {given!r} among {listed}; name another"
                    if given
                    else f"found no {role} among {listed}; name it with {flag}"
                )
                raise MissingColumnError(f"{lack}, or make it with --query")
        if "user" in mapping and mapping["user"] == mapping.get("item"):
            raise FirstlightError(f"{mapping['user']!r} cannot be both the user and the item")
        if self.types is None:
            return mapping
        if "__deleted" in names and not (self.types.event_field or self.types.query):
            raise FirstlightError("`__deleted` marks deleted rows; give --event-field __deleted --remove-type true")
        return with_changes(with_type_fields(mapping, [*names, *self.folders], self.types))

    def candidates(self, role: Role, names: Sequence[str], found: Mapping) -> list[str]:
        """`found` are the names of the roles before this one."""
        rows = row_fields(names)
        if given := self.given[role]:
            spellings = {f"{envelope}{given.strip().casefold()}" for envelope in ("", "after.", "payload.after.")}
            known = [*names, *(name for name in (*rows, *self.folders) if name not in names)]
            if (alike := [name for name in known if name.strip().casefold() in spellings]) or role not in self.borrowed:
                return [name for name in alike if name == given] or alike
        free, folders = ([name for name in each if name not in self.given.values()] for each in (rows, self.folders))
        for pattern in self.usual.get(role, ()):
            own = _of_the_event(pattern, free, found) if role in ("time", "rating") else _named_like(pattern, free)
            if own := own or _named_like(pattern, folders):
                return own
        return []


def _of_the_event(pattern: str, names: Sequence[str], found: Mapping) -> list[str]:
    """A field within the user or the item describes them. One beside both is as likely as one further out."""
    user, item = found.get("user", ""), found.get("item", "")
    event = next(outer for outer in _outer_paths(user) if item.startswith(outer))
    bare = (name for name in (user, item) if re.fullmatch(f"{_ID}|uid|name|login|ur[il]", _last_letters(name)))
    owners = [_outer_paths(name)[0] for name in bare]

    def is_owner(outer: str) -> bool:
        return not event.startswith(outer) and (outer in owners or _is_user_or_item(outer[:-1]))

    own = [name for name in names if not any(map(is_owner, _outer_paths(name)))]
    beside = [name for name in own if _outer_paths(name)[0] == event]
    return list(dict.fromkeys(_named_like(pattern, own) + _named_like(pattern, beside)))


def _outer_paths(name: str) -> list[str]:
    """For `a.b.c`, `a.b.`, `a.` and the empty one."""
    return [name[: dot.end()] for dot in re.finditer(r"^|\.", name)][::-1]


def unread_times(names: Sequence[str], mapping: Mapping) -> list[str]:
    """Fields that seem to hold an event's time, under another name or in parts, such as `ts.long`."""
    parts = [name for name in names if _named_like(_TIME, [name.rpartition(".")[0]])]
    return _of_the_event(".*edat", names, mapping) or _of_the_event(".*", parts, mapping)


def _named_like(pattern: str, names: Sequence[str]) -> list[str]:
    """`user.id` counts as `userid`. Only if nothing fits are outer names left off, as in `payload.user.id`."""
    fitting = ([name for name in names if re.fullmatch(pattern, _letters(name, outer))] for outer in range(4))
    return next(filter(None, fitting), [])


def with_type_fields(mapping: Mapping, names: Sequence[str], settings: ReadSettings) -> Mapping:
    """Adds each of the names that may hold an event type. All are read, so that there is none to choose."""
    if settings.event_type:
        return mapping
    names = row_fields(names)
    if settings.event_field:
        found = Wanted({"type": settings.event_field}).candidates("type", names, {})[:1]
    else:
        found = sorted(filter(_may_hold_types, names), key=lambda name: name.count("."))
    mapping = dict(mapping)
    for name in found:
        role = next((role for role in LOOSE_TYPES[: 1 if settings.event_field else None] if role not in mapping), None)
        if role and not any(_overlap(name, taken) for taken in mapping.values()):
            mapping[role] = name
    return mapping


@lru_cache(64)
def type_keys_pattern(*paths: str) -> str:
    """Matches JSON text that has a key which may hold an event type and is not among these."""
    mapped = {_last_letters(name) for name in paths}
    endings: dict[str, list[str]] = {}
    for word, suffix in _TYPE_NAMES:
        if word + suffix not in mapped:
            endings.setdefault(word, []).append(suffix and f"[^a-zA-Z0-9]?(?i:{suffix})")
    # Spelling out the cases of the first word lets the search skip ahead by SIMD, which is seven times as fast.
    keys = [f"(?:{word}|{word.title()}|{word.upper()})(?:{'|'.join(each)})" for word, each in endings.items()]
    return rf'(?:{"|".join(keys)})"\s*:'


def describe(mapping: Mapping) -> str:
    shown: dict[str, list[str]] = {}
    for role, name in mapping.items():
        role = "type" if role in LOOSE_TYPES else "deletes" if role == CHANGE + "op" else role
        if not role.startswith(CHANGE):
            shown.setdefault(role, []).append(name if name.isprintable() else repr(name))
    return ", ".join(f"{role} = {' or '.join(names)}" for role, names in shown.items())


def _may_hold_types(name: str) -> bool:
    """Not `user.type` or `product.type`, which say what the user or the item is."""
    outer, _, key = name.rpartition(".")
    return bool(re.fullmatch(_TYPE, _letters(key, 0))) and not (_letters(key, 0) == "type" and _is_user_or_item(outer))


def _is_user_or_item(name: str) -> bool:
    return any(re.fullmatch(pattern, _last_letters(name)) for pattern in (_USER, _ITEM))


def _last_letters(name: str) -> str:
    return _letters(name, name.count("."))


def _overlap(path: str, other: str) -> bool:
    return f"{path}.".startswith(f"{other}.") or f"{other}.".startswith(f"{path}.")


@lru_cache(4096)
def _letters(name: str, outer: int) -> str:
    untyped = re.sub(r":(token|float)$|\(.*\)$", "", name.strip())  # RecBole's `user_id:token`, or `Time (UTC)`
    return re.sub(r"[\W_]", "", "".join(untyped.split(".")[outer:])).casefold()


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:20])
    return f"{shown} and {len(names) - 20} more" if len(names) > 20 else shown or "no fields"
