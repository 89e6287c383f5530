from pathlib import Path

import click

from ...backtesting.settings import BacktestSettings
from ...config import sections
from ...config.settings import Settings
from ...output.settings import OutputSettings
from ..options import Command, with_settings
from ..tuning import tune_for_batch


@click.command("backtest", cls=Command)
@click.argument("logs", metavar="LOG...", nargs=-1)
@click.option("--out", type=Path, metavar="DIR", required=True, help="The output folder.")
@with_settings(*sections.REPLAY, BacktestSettings, OutputSettings)
def command(logs: tuple[str, ...], out: Path, settings: Settings) -> None:
    """Test whether the signal is worth having on a log, and write a report.

    Replays the log with forecasts on, then adds backtest.json and report.html to the replay's files.
    A LOG is as for replay. With no LOG, it tests a topic.
    """
    tune_for_batch()
    from ...backtesting.console import print_verdicts
    from ...backtesting.run import run_backtest
    from ...output.console import show_warnings, showing_progress
    from ...output.folder import check_output

    show_warnings()
    check_output(out)
    with showing_progress() as progress:
        tested = run_backtest(logs, settings, progress)
        tested.write(out, settings[OutputSettings].users_format)
    from ..result_printing import print_result  # only now, since it loads numba

    print_result(tested.replay, settings[OutputSettings].top)
    print_verdicts(tested, out)
