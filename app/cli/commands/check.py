import click

from ...config import sections
from ...config.settings import Settings
from ..options import Command, with_settings
from . import run


@click.command("check", cls=Command)
@click.argument("logs", metavar="[LOG...]", nargs=-1)
@click.option("--whole", is_flag=True, help="Read all of the log, not only its start.")
@with_settings(*sections.REPLAY, *run.SECTIONS)
def command(logs: tuple[str, ...], whole: bool, settings: Settings) -> None:
    """Validate the settings and show the first events as they are understood.

    Reads the start of each LOG, and of the topic if one is named. Changes nothing.
    """
    from ...jobs.check import check

    check(logs, whole, settings)
