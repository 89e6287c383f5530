"""Sends set-aside alerts again, through whichever process holds the state folder."""

import time
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from ..config.settings import Settings
from ..operators.units import counted
from ..state.errors import FirstlightError
from ..stream.kafka.clients import Clients
from ..stream.kafka.settings import KafkaSettings
from ..stream.sinks.delivery import Delivery
from ..stream.sinks.resend import ResendRequest
from ..stream.sinks.settings import SinkSettings
from ..stream.sinks.undelivered import Undelivered
from ..stream.storage.folder import InUse, StateFolder
from ..stream.storage.snapshot import require_state_folder

_NAP_S = 0.05


def resend(settings: Settings, state: Path) -> str:
    """Says what was done. Raises if an attempt was made and some alert is still not delivered."""
    require_state_folder(state)
    sinks, before = settings[SinkSettings], Undelivered(state)
    count, is_named = before.count(), bool(sinks.webhook or sinks.alerts_topic or sinks.chats)
    requests = {sink: ResendRequest(state, sink) for sink in before.sinks}
    for request in requests.values():
        request.make()
    try:
        with StateFolder(state) as folder:
            if is_named:
                _deliver(settings, folder)
            elif count:
                alerts = counted(count, "alert")
                return f"The next run sends {alerts} again. To send now, name the sink, as with --webhook."
    except InUse:
        deadline = time.monotonic() + sinks.sink_timeout
        while any(request.is_open for request in requests.values()) and time.monotonic() < deadline:
            time.sleep(_NAP_S)
    after = Undelivered(state)
    for sink, request in requests.items():
        if request.is_open:
            raise FirstlightError(
                f"the {sink} sink has not taken its {counted(after.count(sink), 'alert')} yet. The request stands, "
                "and a run with that sink sends them as soon as it can"
            )
    if after.count():
        raise FirstlightError(f"{counted(after.count(), 'alert')} refused again; {after.path} says why")
    return f"Sent {counted(count, 'alert')} again." if count else f"No alert is set aside in {state}."


def _deliver(settings: Settings, folder: StateFolder) -> None:
    """Only a webhook, a chat or a topic can refuse an alert. Each is also sent what the outbox still owes it."""
    sinks = replace(settings[SinkSettings], stdout=False, alerts_file=None, rejects_topic=None)
    clients = Clients(settings[KafkaSettings]) if sinks.alerts_topic else None
    with closing(Delivery(sinks, clients, folder, finite=True)) as delivery:
        while delivery.is_busy():
            time.sleep(_NAP_S)
    delivery.check_delivered()
