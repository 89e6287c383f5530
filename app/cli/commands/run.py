import logging
import time
from pathlib import Path

import click

from ...config import sections
from ...config.settings import Settings
from ...http.settings import HttpSettings
from ...output.console import plain
from ...output.settings import OutputSettings
from ...stream.formats.settings import ReadSettings, RecordSettings
from ...stream.kafka.settings import FollowSettings, KafkaSettings
from ...stream.live.settings import LiveSettings
from ...stream.live.stopping import Stop
from ...stream.runtime.settings import WorkerSettings
from ...stream.sinks.settings import SinkSettings
from ..options import Command, with_settings

_SOURCE = (KafkaSettings, FollowSettings, RecordSettings, ReadSettings)
SECTIONS = (*_SOURCE, SinkSettings, LiveSettings, HttpSettings, *sections.ENGINE, OutputSettings)


@click.command("run", cls=Command)
@click.option("--state", type=Path, metavar="DIR", required=True, envvar="FIRSTLIGHT_STATE", help="The state folder.")
@click.option("--out", type=Path, metavar="DIR", help="An output folder to write on stopping.")
@with_settings(*SECTIONS)
def command(state: Path, out: Path | None, settings: Settings) -> None:
    """Follow a Kafka topic and raise alerts as they happen.

    Progress is kept in the state folder, so it may be stopped or killed and started again at any time.
    """
    _log_to_stderr(settings[LiveSettings].log_level)
    if settings[WorkerSettings].process_id:
        from ...jobs.live_share import run_share

        run_share(settings, state)
        return
    stop = Stop()
    with stop.on_signals():
        from ...jobs.live import run_live

        run_live(settings, state, out, stop)


class _OneLine(logging.Formatter):
    converter = time.gmtime  # type: ignore[assignment]

    def formatMessage(self, record: logging.LogRecord) -> str:
        return plain(super().formatMessage(record))  # records are quoted in the log, and may hold line breaks


def _log_to_stderr(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s.%(msecs)03dZ %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S"))
    logger = logging.getLogger("firstlight")
    logger.setLevel(level.upper())
    logger.handlers = [handler]
