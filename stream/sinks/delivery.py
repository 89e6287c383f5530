"""All the sinks of a run, behind the outbox."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...operators.engine.ticks import Alert
from ..kafka.clients import Clients
from ..kafka.writer import Writer
from ..storage.folder import UNDELIVERED, StateFolder
from .lines import FileSink, StdoutSink
from .settings import SinkSettings
from .topic import TopicSink
from .undelivered import Undelivered
from .webhook import WebhookSink
from .worker import Sink, SinkWorker


class Delivery:
    """Starts at once on whatever an earlier run left unconfirmed."""

    def __init__(self, settings: SinkSettings, clients: Clients, folder: StateFolder) -> None:
        self._outbox = folder.outbox
        self.undelivered = Undelivered(folder.path / UNDELIVERED)
        sinks = list(self._sinks(settings, clients))
        self.workers = [SinkWorker(folder.outbox, sink) for sink in sinks]

    def send(self, alerts: Sequence[Alert]) -> None:
        self._outbox.add(alerts)
        for worker in self.workers:
            worker.wake()

    def is_busy(self) -> bool:
        """Raises what stopped a sink, if anything has."""
        for worker in self.workers:
            if worker.failure:
                raise worker.failure
        return not all(worker.is_idle for worker in self.workers)

    def compact(self) -> None:
        self._outbox.compact(worker.name for worker in self.workers)

    def close(self) -> None:
        for worker in self.workers:
            worker.close()

    def _sinks(self, settings: SinkSettings, clients: Clients) -> Iterator[Sink]:
        elsewhere = settings.alerts_file or settings.alerts_topic or settings.webhook
        if settings.stdout or (settings.stdout is None and not elsewhere):
            yield StdoutSink()
        if settings.alerts_file:
            yield FileSink(Path(settings.alerts_file))
        if settings.alerts_topic:
            yield TopicSink(Writer(clients, settings.alerts_topic), self.undelivered)
        if settings.webhook:
            yield WebhookSink(settings.webhook, settings.webhook_token, settings.webhook_retries, self.undelivered)
