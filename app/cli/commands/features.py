from pathlib import Path

import click

from ...config.settings import Settings
from ...point_in_time.settings import SECTIONS
from ..options import Command, with_settings


@click.command("features", cls=Command)
@click.argument("logs", metavar="LOG...", nargs=-1)
@click.option("--at", type=Path, metavar="FILE", help="Rows with a time and a user, an item or both.")
@click.option("--out", type=Path, metavar="FILE", required=True, help="The Parquet file to write.")
@with_settings(*SECTIONS)
def command(logs: tuple[str, ...], at: Path | None, out: Path, settings: Settings) -> None:
    """Add to each row what was known of its user and item before its time.

    --at is a Parquet, Arrow, CSV, TSV or JSON Lines file. A LOG is as for replay. With no LOG, it reads a topic.
    """
    from ...operators.units import counted
    from ...output.console import show_warnings, showing_progress
    from ...point_in_time.files import read_frame, replacing
    from ...point_in_time.join import run_features
    from ...stream.formats.settings import ReadSettings

    show_warnings()
    with replacing(out, [*logs, at]) as staged, showing_progress() as progress:
        table = run_features(logs, at and read_frame(at, settings[ReadSettings]), settings, progress)
        table.write_parquet(staged)
    print(f"{counted(len(table), 'row')} written to {out}")
