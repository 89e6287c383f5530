"""Command-line options made from sections of settings."""

import functools
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import inspect

from ..config.settings import Settings, flag, read_config, refuse_unknown

_METAVARS = {inspect.IntType: "N", inspect.FloatType: "NUMBER", inspect.StrType: "TEXT"}


class Command(click.Command):
    """Lists its options under the headings of their sections."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for option in self.get_params(ctx):
            if record := option.get_help_record(ctx):
                sections[getattr(option, "heading", "Options")].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


class _Setting(click.Option):
    def __init__(self, *names: Any, heading: str, **shape: Any) -> None:
        super().__init__(*names, **shape)
        self.heading = heading


def with_settings(*sections: type[msgspec.Struct]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command `--config` and a flag for each field, and call it with `settings`, a `Settings`.

    Flags override the environment, which overrides the file. A field that is a dict is for the file alone.
    """
    fields = {field.name: (field, section.__doc__ or "") for section in sections for field in _fields(section)}

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function)
        def call(config: Path | None, **arguments: Any) -> None:
            values = read_config(config) if config else {}
            if values.keys() - fields.keys():
                # One file may serve several commands, so only a name that none of them knows is an error.
                refuse_unknown(values, _all_setting_names())
            given = {name: arguments.pop(name, None) for name in fields}
            values |= {name: value for name, value in given.items() if value not in (None, ())}
            function(settings=Settings(sections, {name: values.get(name) for name in fields}), **arguments)

        call.setting_names = fields.keys()  # type: ignore[attr-defined]
        for field, about in reversed(fields.values()):
            call = _option(field, heading=about.partition("\n")[0])(call)
        return click.option(
            "--config", type=Path, metavar="FILE", envvar="FIRSTLIGHT_CONFIG", help="A TOML file of settings."
        )(call)

    return decorate


def _all_setting_names() -> set[str]:
    context = click.get_current_context().find_root()
    group = context.command
    assert isinstance(group, click.Group)
    commands = [group.get_command(context, name) for name in group.list_commands(context)]
    return {name for command in commands if command for name in getattr(command.callback, "setting_names", ())}


def _fields(section: type[msgspec.Struct]) -> tuple[inspect.Field, ...]:
    described = inspect.type_info(section)
    assert isinstance(described, inspect.StructType)
    return described.fields


def _option(field: inspect.Field, heading: str) -> Callable[[Any], Any]:
    kind, description, metavar = field.type, "", None
    while isinstance(kind, inspect.Metadata | inspect.UnionType):
        if isinstance(kind, inspect.Metadata):
            description = (kind.extra_json_schema or {}).get("description", description)
            metavar = (kind.extra or {}).get("metavar", metavar)
            kind = kind.type
        else:
            kind = kind.types[0]
    if isinstance(kind, inspect.DictType):
        return lambda function: function

    names = flag(field.name)
    shape: dict[str, Any] = {"metavar": metavar or _METAVARS.get(type(kind), "TEXT")}
    if isinstance(kind, inspect.BoolType):
        names, shape = f"{names}/--no-{names[2:]}", {"default": None}
    elif isinstance(kind, inspect.LiteralType):
        shape = {"type": click.Choice(kind.values)}
    elif isinstance(kind, inspect.VarTupleType):
        shape["multiple"] = True
    if field.default not in (None, (), False, msgspec.NODEFAULT):
        description += f"  [default: {field.default}]"
    envvar = f"FIRSTLIGHT_{field.name.upper()}"
    return click.option(names, field.name, cls=_Setting, heading=heading, envvar=envvar, help=description, **shape)
