from pathlib import Path

import click

from ...config import sections
from ...config.settings import Settings
from ...output.settings import OutputSettings
from ..options import Command, with_settings
from ..tuning import tune_for_batch


@click.command("replay", cls=Command)
@click.argument("logs", metavar="LOG...", nargs=-1)
@click.option("--out", type=Path, metavar="DIR", required=True, help="The output folder.")
@click.option("--state", type=Path, metavar="DIR", help="Also write a state folder, for run and explain.")
@with_settings(*sections.REPLAY, OutputSettings)
def command(logs: tuple[str, ...], out: Path, state: Path | None, settings: Settings) -> None:
    """Replay a log and find its discoverers.

    A LOG is a CSV, JSON Lines, Parquet or Arrow file, a folder or glob of them, or - for standard input.
    With no LOG, it replays a topic.
    """
    tune_for_batch()
    from ...jobs.assembly import serve_as_worker
    from ...jobs.replay import run_replay
    from ...output.console import show_warnings, showing_progress
    from ...output.folder import check_output, write_output

    show_warnings()
    if serve_as_worker(settings):
        return
    check_output(out)
    with showing_progress() as progress:
        result = run_replay(logs, settings, progress, state=state)
        write_output(result, out, settings[OutputSettings].users_format)
    from ..result_printing import print_result  # loads numba, which should happen while the log is being read

    print_result(result, settings[OutputSettings].top)
    print(f"Written to {out}")
