"""Settings from keywords, flags, the environment and a TOML file, validated the same way.

A section is a frozen msgspec `Struct` that lives beside the code it steers. Each field has one name everywhere:
`early_count` is a Python keyword, a TOML key, `--early-count` and `FIRSTLIGHT_EARLY_COUNT`.
"""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping, Set
from datetime import date, timedelta
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import UUID

import msgspec

from ..operators.units import duration_text
from ..state.errors import FirstlightError

Section = TypeVar("Section", bound=msgspec.Struct)


class Settings:
    """Validated sections, looked up by their class."""

    def __init__(self, sections: Collection[type[msgspec.Struct]], values: Mapping[str, Any]) -> None:
        refuse_unknown(values, [name for section in sections for name in section.__struct_fields__])
        plain = {name: _plain(value) for name, value in values.items() if value is not None}
        self._sections = {section: _validated(section, plain) for section in sections}

    def __getitem__(self, section: type[Section]) -> Section:
        return cast(Section, self._sections[section])

    def get(self, section: type[Section]) -> Section | None:
        return cast(Section | None, self._sections.get(section))

    def with_defaults(self, *sections: type[msgspec.Struct]) -> "Settings":
        """A copy that also has these sections, of which the caller may set nothing."""
        wider = Settings(sections, {})
        wider._sections |= self._sections
        return wider

    def of(self, *sections: type[msgspec.Struct]) -> dict[str, Any]:
        """The values of these sections as plain JSON. Leave out any section that holds secrets."""
        return {name: value for section in sections for name, value in msgspec.to_builtins(self[section]).items()}


def read_config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise FirstlightError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FirstlightError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FirstlightError(f"{path} is not valid TOML: {error}") from None


def refuse_unknown(values: Mapping[str, Any], known: Collection[str]) -> None:
    for name, value in values.items():
        if name in ("out", "state"):
            raise FirstlightError(f"give {name} as the flag {flag(name)}, since commands use it differently")
        if name not in known and isinstance(value, dict):
            raise FirstlightError(f"there is no table [{name}]; settings go at the top of the file, before any table")
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, n=1)
            raise FirstlightError(f"there is no setting {name!r}" + (f"; did you mean {close[0]}?" if close else ""))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, UUID):
        return str(value)
    if hasattr(value, "as_py"):  # an Arrow scalar
        return _plain(value.as_py())
    if getattr(value, "shape", None) == ():  # a NumPy scalar, which gives times finer than microseconds as numbers
        return _plain((value.astype(f"{value.dtype.kind}8[us]") if value.dtype.kind in "mM" else value).item())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) and not hasattr(value, "columns"):
        values = [_plain(each) for each in value]
        return sorted(values, key=str) if isinstance(value, Set) else values
    return value


def _validated(section: type[Section], values: Mapping[str, Any]) -> Section:
    own = {name: values[name] for name in section.__struct_fields__ if name in values}
    for name, value in own.items():
        if _default(section, name) == ():  # a list of texts, for which one will do, and where 42 is "42"
            own[name] = list(map(_as_text, value if type(value) is list else [value]))
    try:
        return msgspec.convert(own, section, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        name = re.split(r"\W", place)[0]
        problem = problem.replace("`", "")
        raise FirstlightError(f"{flag(name)}: {problem[0].lower()}{problem[1:]}" if name else problem) from None


def _as_text(value: Any) -> Any:
    is_whole = type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53)
    return str(int(value)) if is_whole else value


def _default(section: type[msgspec.Struct], name: str) -> Any:
    return next(field.default for field in msgspec.structs.fields(section) if field.name == name)
