"""The settings that say how records become events."""

import codecs
import re
from itertools import combinations
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ...state.errors import FirstlightError, masked

_NAME = {"metavar": "NAME"}
_USUAL = "Found by its usual names if not given."


class ReadSettings(Struct, frozen=True, kw_only=True):
    """Reading"""

    user: Annotated[str | None, Meta(description=f"Column or a.b field of the user. {_USUAL}", extra=_NAME)] = None
    item: Annotated[str | None, Meta(description="Column or field of the item.", extra=_NAME)] = None
    time: Annotated[str | None, Meta(description="Column or field of the time.", extra=_NAME)] = None
    rating: Annotated[str | None, Meta(description="Column or field of the rating.", extra=_NAME)] = None
    category: Annotated[
        str | None, Meta(description="Column or field of the item's category, if it is to be read.", extra=_NAME)
    ] = None
    query: Annotated[
        str | None,
        Meta(description="A SELECT ... FROM events, to reshape or filter records first.", extra={"metavar": "SQL"}),
    ] = None
    columns: Annotated[
        str | tuple[str, ...] | None,
        Meta(description="Names for the columns of a file with no header.", extra={"metavar": "A,B,C"}),
    ] = None
    event_type: Annotated[tuple[str, ...], Meta(description="Keep only events of this type. May be repeated.")] = ()
    remove_type: Annotated[
        tuple[str, ...], Meta(description="Events of this type withdraw a link, as unlike does. May be repeated.")
    ] = ()
    ignore_type: Annotated[tuple[str, ...], Meta(description="Leave out events of this type. May be repeated.")] = ()
    event_field: Annotated[str | None, Meta(description="Column or field of the event type.", extra=_NAME)] = None
    time_unit: Annotated[
        Literal["ns", "us", "ms", "s", "m", "h", "d"] | None,
        Meta(description="Unit of times that are numbers. Needed for plain steps, such as hours from 0."),
    ] = None
    time_format: Annotated[
        str | None,
        Meta(description="day-first, month-first, or a pattern such as '%d/%m/%Y %H:%M'.", extra={"metavar": "FORMAT"}),
    ] = None
    check_times: Annotated[
        bool | None,
        Meta(description="Reject times before 1981 or over a day ahead. On, except for plain steps."),
    ] = None
    encoding: Annotated[
        str | None, Meta(description="Encoding of text files that are not UTF-8, such as cp1252.", extra=_NAME)
    ] = None

    def __post_init__(self) -> None:
        if self.time_unit and self.time_format:
            raise FirstlightError("give --time-unit or --time-format, not both")
        if self.time_format not in (None, "day-first", "month-first") and "%" not in str(self.time_format):
            raise FirstlightError("--time-format must be day-first, month-first, or a pattern such as '%d/%m/%Y %H:%M'")
        named = [{*map(str.casefold, names)} for names in (self.event_types, self.remove_types, self.ignore_types)]
        if twice := sorted(name for one, other in combinations(named, 2) for name in one & other):
            raise FirstlightError(f"give {twice[0]!r} to only one of --event-type, --remove-type and --ignore-type")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except (LookupError, ValueError):
            raise FirstlightError(f"--encoding: there is no text encoding {self.encoding!r}") from None

    @property
    def event_types(self) -> list[str]:
        return split_types(self.event_type)

    @property
    def remove_types(self) -> list[str]:
        return split_types(self.remove_type)

    @property
    def ignore_types(self) -> list[str]:
        return split_types(self.ignore_type)

    @property
    def column_names(self) -> list[str]:
        names = self.columns.split(",") if isinstance(self.columns, str) else self.columns or ()
        return [name.strip() for name in names]


def split_types(lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",")]


class RecordSettings(Struct, frozen=True, kw_only=True):
    """Kafka values"""

    schema_registry: Annotated[
        str | None,
        Meta(description="Schema registry for Avro, Protobuf and JSON Schema values.", extra={"metavar": "URL"}),
    ] = None
    registry_auth: Annotated[
        str | None,
        Meta(description="The registry's login. Best set in the environment.", extra={"metavar": "USER:PASSWORD"}),
    ] = None
    registry_options: Annotated[
        dict[str, str | int | bool] | None, Meta(description="More properties for Confluent's registry client.")
    ] = None

    def __post_init__(self) -> None:
        if self.schema_registry is None and (self.registry_auth or self.registry_options):
            raise FirstlightError("the registry's login and options need --schema-registry")
        if self.schema_registry is not None and not self.schema_registry.startswith(("http://", "https://")):
            raise FirstlightError("--schema-registry must start with http:// or https://")

    def __repr__(self) -> str:
        return "RecordSettings(...)"  # any of the three may hold a password

    def masked(self, message: str) -> str:
        logins = [self.registry_auth or "", *re.findall("//([^/]*)@", self.schema_registry or "")]
        options = [value for value in (self.registry_options or {}).values() if isinstance(value, str)]
        return masked(message, [*options, *logins, *(login.partition(":")[2] for login in logins)])
