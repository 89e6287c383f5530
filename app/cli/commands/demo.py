from pathlib import Path

import click

from ...config.settings import Settings
from ...http.settings import HttpSettings
from ..options import Command, with_settings


@click.command("demo", cls=Command)
@click.option(
    "--out", type=Path, metavar="DIR", default="firstlight-demo", show_default=True, help="The output folder."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=0, help="Seeds the simulation.")
@click.option("--live", is_flag=True, help="Play the log into the live page, in place of writing a report.")
@with_settings(HttpSettings)
def command(out: Path, seed: int, live: bool, settings: Settings) -> None:
    """Find the discoverers in a simulated log. Needs no service and no download."""
    from ...jobs.demo import run_demo, run_live_demo
    from ...output.console import show_warnings

    show_warnings()
    if live:
        run_live_demo(settings, seed)
    else:
        run_demo(out, seed)
