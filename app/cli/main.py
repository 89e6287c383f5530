"""The `firstlight` command: finds the subcommand, and turns errors into one line."""

import gc
import importlib
import io
import pkgutil
import sys

import click

from ..state.errors import FirstlightError
from . import commands
from .tuning import tune_process


class _Commands(click.Group):
    """Loads a subcommand's module only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except FirstlightError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None
        except click.UsageError as error:
            error.ctx = None  # one line, without the usage
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="firstlight")
def cli() -> None:
    """Find the users who keep picking winners before everyone else, and see what they are picking now."""


def main() -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # an id need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="firstlight")
    finally:
        sys.stdout.flush()
        gc.freeze()
