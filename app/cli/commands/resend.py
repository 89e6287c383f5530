from pathlib import Path

import click

from ...config.settings import Settings
from ...stream.kafka.settings import KafkaSettings
from ...stream.sinks.settings import SinkSettings
from ..options import Command, with_settings


@click.command("resend", cls=Command)
@click.option("--state", type=Path, metavar="DIR", required=True, envvar="FIRSTLIGHT_STATE", help="The state folder.")
@with_settings(SinkSettings, KafkaSettings)
def command(state: Path, settings: Settings) -> None:
    """Send again the alerts that a sink refused.

    A run that is going sends them through its own sinks. Otherwise they go now to the --webhook, --alerts-topic
    or chat given here, or with none, at the next start.
    """
    from ...jobs.resend import resend

    print(resend(settings, state))
