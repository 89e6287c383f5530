"""`firstlight.backtest`, and what it returns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from ..config import sections
from ..config.settings import Settings
from ..jobs.sources import Reading
from ..output.console import Progress, no_progress, say_when_compiling
from ..output.folder import Writer, check_output, write_output
from ..output.libraries import id_types_of
from ..output.notebook import summary_of
from ..output.result import Result
from ..output.settings import OutputSettings
from ..pages.report import render_report
from ..state.errors import FirstlightError
from ..stream.formats.settings import ReadSettings
from ..stream.kafka.settings import KafkaSettings
from ..stream.runtime.settings import WorkerSettings
from .answers import Verdict
from .settings import BacktestSettings

if TYPE_CHECKING:
    from ..operators.catalog.catalog import Catalog

VERSION = 2
"""Of backtest.json."""


@dataclass(frozen=True)
class Backtest:
    replay: Result
    findings: dict[str, Any] = field(repr=False)
    """The content of backtest.json."""

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The answers on `discoverers`, `picks` and `forecasts`, and with awards those on perceptive users."""
        return dict(self.findings["verdicts"])

    def report(self) -> str:
        """The content of report.html."""
        return render_report(self.findings)

    def _repr_html_(self) -> str:
        return summary_of(self.replay, self.verdicts.values())

    def write(self, out: Path, users_format: str = "jsonl", more: Mapping[str, Writer] = {}) -> None:
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        files = {
            "backtest.json": lambda to: to.write_bytes(orjson.dumps(self.findings, option=options)),
            "report.html": lambda to: to.write_text(self.report(), encoding="utf-8"),
        }
        write_output(self.replay, out, users_format, {**files, **more})


def backtest(source: Any = None, out: str | os.PathLike[str] | None = None, **settings: Any) -> Backtest:
    """Test the signal on a log, also writing the output folder and its report if `out` is given.

    `source` and `settings` are as for `replay`. Forecasts are always on.
    """
    validated = Settings([*sections.REPLAY, BacktestSettings, OutputSettings], settings)
    if out is not None:
        check_output(Path(out))
    tested = run_backtest(source, validated)
    if out is not None:
        tested.write(Path(out), validated[OutputSettings].users_format)
    return replace(tested, replay=replace(tested.replay, id_types=id_types_of(source, validated[ReadSettings])))


def run_backtest(
    source: Any, settings: Settings, progress: Progress = no_progress, catalog: Catalog | None = None
) -> Backtest:
    """With the sections in `sections.REPLAY` and `BacktestSettings`. A `catalog` replaces the one that they name."""
    if settings[WorkerSettings].processes > 1:
        raise FirstlightError("a backtest needs the whole log in one process; leave out --addresses")
    with closing(Reading(source, settings, progress)) as reading:
        from .stages import run_stages  # only now, so that the log is being read while numba and SciPy load

        say_when_compiling()
        replay, findings = run_stages(reading, settings, catalog, progress)
    name = _name_of(source) or ", ".join(settings[KafkaSettings].topic)
    return Backtest(replay, {"version": VERSION, "log": name} | findings)


def _name_of(source: Any) -> str | None:
    """Without its folders, since a report gets passed around."""
    paths = source if isinstance(source, list | tuple) else [source]
    if not paths or not isinstance(paths[0], str | os.PathLike) or paths[0] == "-":
        return None
    name = os.fsencode(Path(paths[0]).absolute().name).decode(errors="replace")
    return name if len(paths) == 1 else f"{name} and {len(paths) - 1:,} more"
