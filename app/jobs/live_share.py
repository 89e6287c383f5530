"""What every process of a live run has: its workers' sources, and its share of the state folder."""

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from ..config.settings import Settings
from ..operators.settings import ScoringSettings
from ..stream.formats.records import RecordDecoder
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.kafka.clients import Clients
from ..stream.kafka.settings import FollowSettings, KafkaSettings
from ..stream.kafka.source import Assignment, Source
from ..stream.live.reading import Reading
from ..stream.live.screening import Screening
from ..stream.live.services import OwnServices
from ..stream.live.settings import LiveSettings
from ..stream.live.worker_source import WorkerSource
from ..stream.replay.cuts import Cuts
from ..stream.runtime.dataflow import run_dataflow
from ..stream.runtime.services import LocalService
from ..stream.runtime.settings import TickSettings, WorkerSettings
from ..stream.storage.progress import Progress
from ..stream.storage.shares import Shares
from .assembly import build_engine, needs_ratings
from .settings_fit import SettingsFit
from .warm_up import warm_up


def run_share(settings: Settings, state: Path) -> None:
    """As a process other than 0, until that one ends. It touches `state` only at that one's call."""
    clients, shares = Clients(settings[KafkaSettings]), LocalService(Shares(state), "shares")
    with ExitStack() as stack:
        stack.callback(shares.served.close)
        stack.callback(shares.close)
        own = stack.enter_context(closing(own_services(settings, clients, shares)))
        engine = build_engine(settings, live=True)
        warm_up(engine)
        own.offer(engine.questions)
        run_dataflow(engine, None, settings[WorkerSettings], own.sources)


def own_services(settings: Settings, clients: Clients, shares: LocalService[Shares]) -> OwnServices:
    cluster = settings[WorkerSettings]

    def make_source(worker: int, screening: Screening) -> WorkerSource:
        cuts, fit = Cuts(TickSettings(), settings[ScoringSettings].range_ns), SettingsFit(settings)
        opening = partial(open_reading, settings, clients)
        return WorkerSource(cluster.process_id, worker, shares.served, screening, cuts, fit, opening)

    return OwnServices(cluster, shares, make_source)


def open_reading(settings: Settings, clients: Clients, assignment: Assignment, saved: Progress) -> Reading:
    def open_decoder(remembered: dict[str, Any]) -> RecordDecoder:
        ratings = needs_ratings(settings)
        return RecordDecoder(settings[ReadSettings], settings[RecordSettings], ratings=ratings, remembered=remembered)

    opening = partial(Source, clients, assignment, settings[FollowSettings], saved.topics)
    return Reading(opening, open_decoder, saved, settings[LiveSettings].max_reject_share)
