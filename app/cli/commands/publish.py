import time

import click

from ...config.settings import Settings
from ...output.console import note, plain, showing_progress
from ...state.errors import FirstlightError
from ...stream.formats.settings import ReadSettings
from ...stream.kafka.settings import KafkaSettings, PublishSettings
from ..options import Command, with_settings


@click.command("publish", cls=Command)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@with_settings(KafkaSettings, PublishSettings, ReadSettings)
def command(logs: tuple[str, ...], settings: Settings) -> None:
    """Send a log to a Kafka topic, as JSON that `firstlight run` reads without further settings."""
    import polars as pl

    from ...stream.formats.event_types import TypeCounts, describe_types
    from ...stream.formats.log import Log
    from ...stream.formats.rejects import RejectLog
    from ...stream.formats.times import FLOOR_NS
    from ...stream.kafka.clients import Clients
    from ...stream.kafka.publishing import Publisher, event_table

    topic, *others = settings[KafkaSettings].topics
    if others:
        raise FirstlightError("publish sends to one topic; give --topic once")
    log = Log(logs, settings[ReadSettings], ratings=False, now_ns=time.time_ns(), keep_ratings=True)
    publisher = Publisher(Clients(settings[KafkaSettings]), topic, settings[PublishSettings].rate)
    tables, rejects, earliest_ns = [], RejectLog(), FLOOR_NS
    types = TypeCounts(settings[ReadSettings])
    with showing_progress() as progress:
        for chunk in log:
            tables.append(event_table(chunk.events))
            rejects.add(chunk.rejects, chunk.left_out)
            types.update(chunk.types)
            earliest_ns = chunk.events.time_ns.min(initial=earliest_ns)
            if not settings[PublishSettings].sort:
                for _ in publisher.send(tables.pop()):
                    progress("Sending", publisher.sent, None)
        if tables:
            table = pl.concat(tables, how="diagonal").sort("timestamp", maintain_order=True)
            for _ in publisher.send(table):
                progress("Sending", publisher.sent, len(table))
        publisher.finish()

    print(f"Sent {publisher.sent:,} events to {topic}. Read as: {plain(log.mapping)}.")
    if earliest_ns < FLOOR_NS:
        note("Some times are before 1981, so read the topic with --no-check-times.")
    for line in describe_types(types.summary()):
        note(plain(line))
    firsts = pl.concat(rejects.kept).unique("reason", keep="first").rows(named=True) if rejects.kept else []
    places = {row["reason"]: ", first at line {line} of {source}".format(**row) for row in firsts}
    for reason, count in rejects.reasons.most_common():
        note(plain(f"Not sent: {count:,}{places.get(reason, '')}: {reason}."))
