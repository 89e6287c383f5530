"""All the sinks of a run, behind the outbox."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...operators.engine.ticks import Alert
from ...operators.units import counted
from ...state.errors import FirstlightError
from ..kafka.clients import Clients
from ..storage.folder import StateFolder
from .chat.digests import Digests, Listing
from .chat.sink import ChatSink
from .dead_letters import DeadLetters
from .endpoint import Endpoint
from .health import SinkHealth
from .lines import FileSink, StdoutSink
from .settings import SinkSettings
from .topic import TopicSink
from .undelivered import Undelivered
from .webhook import WebhookSink
from .worker import Sink, SinkWorker

_log = logging.getLogger(__name__)


class Delivery:
    """Starts at once on whatever an earlier run left unconfirmed. Owns the sinks, which `close` ends.

    `clients` is needed for topics. A run that is `finite` gives up on a sink that takes nothing for `--sink-timeout`;
    any other waits until it is `out_of_time`.
    """

    def __init__(
        self,
        settings: SinkSettings,
        clients: Clients | None,
        folder: StateFolder,
        out_of_time: Callable[[], bool] = lambda: False,
        finite: bool = False,
    ) -> None:
        self._settings, self._outbox = settings, folder.outbox
        self._out_of_time, self._finite = out_of_time, finite
        self.undelivered = Undelivered(folder.path)
        self.dead_letters: DeadLetters | None = None
        self.listing = Listing()
        """No digest is sent until a feed serves this."""
        self._workers: list[SinkWorker] = []
        with ExitStack() as opened:
            if clients and settings.rejects_topic:
                self.dead_letters = DeadLetters(clients, settings.rejects_topic, self._gives_up)
                opened.callback(self.dead_letters.close)
            for sink in list(
                _sinks(settings, clients, folder, self.listing)
            ):  # all are checked before any is sent anything
                self._workers.append(SinkWorker(sink, folder.outbox, self.undelivered))
                opened.callback(self._workers[-1].close)
            self._opened = opened.pop_all()

    def send(self, alerts: Sequence[Alert]) -> None:
        self._outbox.add(alerts)
        self._wake()

    def is_busy(self) -> bool:
        """Whether a sink is still worth waiting for. Raises what stopped one, if anything has."""
        for worker in self._workers:
            if worker.error:
                raise worker.error
        return any(not worker.is_idle and not self._has_timed_out(worker) for worker in self._workers)

    def health(self) -> list[SinkHealth]:
        """Any thread may ask."""
        return self._alert_sinks() + ([self.dead_letters.health()] if self.dead_letters else [])

    @property
    def waiting(self) -> int:
        """Alerts that the slowest sink has yet to take."""
        return max((sink.waiting for sink in self._alert_sinks()), default=0)

    def check_delivered(self) -> None:
        """At the end of a finite run, raises unless every sink took every alert."""
        if self._finite and (shortfalls := list(self._shortfalls())):
            raise FirstlightError("; ".join(shortfalls))
        if count := self.undelivered.count():
            held = counted(count, "alert")
            _log.warning("%s holds %s; `firstlight resend` sends them again", self.undelivered.path, held)

    @contextmanager
    def revising(self) -> Iterator[None]:
        """For rewriting the outbox and undelivered.jsonl. Sinks then read again what they owe. Never waits for one."""
        with self.undelivered.revising():
            yield
        self._wake()

    def compact(self) -> None:
        self._outbox.compact(worker.name for worker in self._workers)

    def close(self) -> None:
        self._opened.close()

    def _wake(self) -> None:
        for worker in self._workers:
            worker.wake()

    def _alert_sinks(self) -> list[SinkHealth]:
        return [worker.health() for worker in self._workers]

    def _has_timed_out(self, worker: SinkWorker) -> bool:
        return self._finite and self._gives_up(worker.health())

    def _gives_up(self, sink: SinkHealth) -> bool:
        return self._out_of_time() or (self._finite and sink.idle_s >= self._settings.sink_timeout)

    def _shortfalls(self) -> Iterator[str]:
        for sink in self._alert_sinks():
            if sink.waiting:
                cause = sink.failure or f"it took nothing for {sink.idle_s:.0f} s"
                waiting = counted(sink.waiting, sink.unit)
                yield f"the {sink.name} sink has not taken {waiting} ({cause}); the next start sends them"
            if sink.refusal and not sink.set_aside:
                yield f"the {sink.name} sink refused its last alert ({sink.refusal})"
            elif sink.refused and sink.set_aside:
                yield (
                    f"the {sink.name} sink refused {counted(sink.refused, 'alert')}; {self.undelivered.path} says why, "
                    "and `firstlight resend` sends them again"
                )


def _sinks(settings: SinkSettings, clients: Clients | None, folder: StateFolder, listing: Listing) -> Iterator[Sink]:
    elsewhere = settings.alerts_file or settings.alerts_topic or settings.webhook or settings.chats
    if settings.stdout or (settings.stdout is None and not elsewhere):
        yield StdoutSink()
    if settings.alerts_file:
        yield FileSink(Path(settings.alerts_file))
    if settings.webhook:
        yield WebhookSink(Endpoint(settings.webhook, settings.webhook_token), settings.webhook_retries)
    for name, url in settings.chats.items():
        yield ChatSink(name, url, Digests(name, settings.digest_ns, folder, listing) if settings.digest_ns else None)
    if clients and settings.alerts_topic:
        yield TopicSink(clients, settings.alerts_topic)
