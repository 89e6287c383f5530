"""Runs the dataflow on a live topic, as the only process or as process 0."""

import logging
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import polars as pl
from msgspec.structs import replace

from ..config.settings import Settings
from ..operators.engine.ticks import Outcome
from ..operators.settings import ScoringSettings
from ..output.folder import check_output, write_output
from ..output.result import Result
from ..output.settings import OutputSettings
from ..state.errors import FirstlightError
from ..stream.formats.event_types import TypeCounts
from ..stream.formats.settings import ReadSettings
from ..stream.kafka.clients import Clients
from ..stream.kafka.settings import FollowSettings, KafkaSettings
from ..stream.kafka.source import Assignment
from ..stream.kafka.watch import Watch
from ..stream.live.backfill import Backfill
from ..stream.live.catch_up import CatchUp
from ..stream.live.checkpoints import Checkpoints
from ..stream.live.collector import Collector
from ..stream.live.feed import LiveFeed
from ..stream.live.history import History
from ..stream.live.intake import Intake
from ..stream.live.reading import Reading
from ..stream.live.services import Services
from ..stream.live.settings import LiveSettings
from ..stream.live.status import RunStatus
from ..stream.live.stopping import Stop
from ..stream.live.upkeep import Upkeep
from ..stream.runtime.dataflow import run_dataflow
from ..stream.runtime.settings import WorkerSettings
from ..stream.sinks.delivery import Delivery
from ..stream.sinks.settings import SinkSettings
from ..stream.storage.erasure import finish_requests
from ..stream.storage.folder import StateFolder
from ..stream.storage.settings_changes import review_settings
from .answering import answering
from .assembly import awards_of, build_engine, engine_settings, needs_ratings
from .catalogs import followed_catalog, has_catalog
from .live_share import open_reading, own_services
from .settings_fit import SettingsFit
from .warm_up import warm_up

_log = logging.getLogger(__name__)


def run_live(settings: Settings, state: Path, out: Path | None, stop: Stop) -> None:
    """Returns when asked to stop, or at the end of the topic if the settings say so."""
    live, workers, ratings = settings[LiveSettings], settings[WorkerSettings], needs_ratings(settings)
    used = orjson.loads(orjson.dumps(engine_settings(settings) | settings.of(ReadSettings)))  # as a manifest has them
    clients, topics = Clients(settings[KafkaSettings]), settings[KafkaSettings].topics
    _refuse_loops(settings, state, out)
    _check_digest(settings[SinkSettings])
    if out:
        check_output(out)

    with ExitStack() as stack:
        folder = stack.enter_context(StateFolder(state))
        if not folder.manifest.id:  # a cluster's are carried out once its processes have met
            finish_requests(folder)
        review_settings(folder.manifest, used, ReadSettings.__struct_fields__, ratings)
        saved = folder.manifest.progress
        backfill = Backfill(live.backfill, settings[ReadSettings], ratings, saved.backfilled, live.backfill_with)
        own = stack.enter_context(closing(own_services(settings, clients, folder.shares)))
        reading = own.sources[0].reading = open_reading(settings, clients, Assignment(topics), saved)
        _log.info("Following %s at %s, with state in %s", ", ".join(topics), clients.brokers, folder.path)
        status = _connect(settings, clients, folder, reading, stop, stack)
        # Before anything is read, so that `--start latest` means this moment even if the process now dies.
        folder.commit(status.intake.progress(), used)

        awards = stack.enter_context(awards_of(settings, follow=True))
        alerts, models = [entry.alert for entry in folder.outbox.entries], folder.snapshot().models()
        catalog = stack.enter_context(followed_catalog(settings, folder, status.checkpoints))
        engine = build_engine(
            settings, alerts=alerts, models=models, live=True, dropped=folder.outbox.dropped, catalog=catalog
        )
        stack.callback(engine.close)
        warm_up(engine)
        own.offer(engine.questions)
        services, scoring = Services(workers, engine.questions), settings[ScoringSettings]
        own.sources[0].are_stored = services.are_stored
        collector = Collector(services, status.intake, reading.fingerprint)
        upkeep = Upkeep(folder, status.checkpoints, status.delivery, services, collector, scoring.retain_ns)
        catch_up = CatchUp(scoring, services, status.intake.watermark.now_ns, was_catching_up=saved.held > 0)
        history = History(folder, backfill, services, status, catch_up)
        works_aside = bool(engine.branches) or has_catalog(settings)
        feed = LiveFeed(
            status, services, history, collector, upkeep, catch_up, live, stop, awards, works_aside, bool(out)
        )
        stack.callback(feed.close)
        SettingsFit(settings).note_minutes()
        feed.on_observed = _report_unmatched
        watched = stack.enter_context(answering(settings, engine, feed, status, alerts, state))
        upkeep.on_erased = watched.views.erase
        del alerts  # or those that are erased would stay in memory
        run_dataflow(engine, watched, workers, own.sources)

        if out and feed.last:
            result = _result(feed.last, folder, status, used)
            write_output(result, out, settings[OutputSettings].users_format)
            _log.info("Written to %s", out)
        status.delivery.check_delivered()


def _result(last: Outcome, folder: StateFolder, status: RunStatus, used: dict[str, Any]) -> Result:
    rejects, skipped = folder.rejects.rows(), status.intake.skipped
    return Result.of(
        last,
        [entry.alert for entry in folder.outbox.entries],
        [pl.DataFrame(rejects, infer_schema_length=None)] if rejects else [],
        used,
        event_types=status.intake.types.summary(),
        **{name: skipped[name] for name in ("rejected", "filtered", "tombstones")},
    )


def _connect(
    settings: Settings, clients: Clients, folder: StateFolder, reading: Reading, stop: Stop, stack: ExitStack
) -> RunStatus:
    """Opens the watch on the brokers, the sinks and the checkpoints, which `stack` closes."""
    live, stored = settings[LiveSettings], folder.manifest
    saved = replace(stored.progress, reread=reading.go_back(stored.progress.reread))
    intake = Intake(
        saved,
        reading.position(),
        TypeCounts(settings[ReadSettings]),
        partial(Watch, clients, settings[KafkaSettings].topics, settings[FollowSettings]),
        lambda: folder.snapshot().events() if stored.segments == stored.of_share(0) else (),
    )
    stack.callback(intake.close)
    delivery = Delivery(settings[SinkSettings], clients, folder, stop.out_of_time, live.stop_at_end)
    stack.callback(delivery.close)
    checkpoints = Checkpoints(folder, live.checkpoint_every_s, delivery.dead_letters, intake.show_checkpoint)
    stack.callback(checkpoints.close)
    stack.callback(stop.request)  # after an error, so that a checkpoint does not wait for ever on its dead letters
    return RunStatus(intake, delivery, checkpoints)


def _report_unmatched(fits: list[SettingsFit]) -> None:
    for other in fits[1:]:
        fits[0].include(other)
    fits[0].report_unmatched()


def _check_digest(sinks: SinkSettings) -> None:
    if sinks.digest and not sinks.chats:
        raise FirstlightError("--digest needs a chat to go to: give --slack, --teams or --discord")


def _refuse_loops(settings: Settings, state: Path, out: Path | None) -> None:
    """Outputs that would be read back as events, or written over one another."""
    sinks = settings[SinkSettings]
    for name, topic in (("--alerts-topic", sinks.alerts_topic), ("--rejects-topic", sinks.rejects_topic)):
        if topic in settings[KafkaSettings].topics:
            raise FirstlightError(f"{name} is also a --topic, so what is written there would be read as events")
    if out and out.resolve() == state.resolve():
        raise FirstlightError("--out and --state must be different folders")
    if out and sinks.alerts_file and Path(sinks.alerts_file).resolve() == (out / "alerts.jsonl").resolve():
        raise FirstlightError("--out writes an alerts.jsonl of its own; give --alerts-file another name")
