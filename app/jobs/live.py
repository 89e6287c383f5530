"""Runs the dataflow on a live topic."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from ..config.settings import Settings
from ..operators.engine.ticks import Outcome
from ..operators.settings import ScoringSettings
from ..output.folder import check_output, write_output
from ..output.result import Result
from ..output.settings import OutputSettings
from ..state.errors import FirstlightError
from ..stream.formats.records import RecordDecoder
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.kafka.clients import Clients
from ..stream.kafka.settings import FollowSettings, KafkaSettings
from ..stream.kafka.source import Source
from ..stream.live.backfill import Backfill
from ..stream.live.catch_up import CatchUp
from ..stream.live.checkpoints import Checkpoints
from ..stream.live.feed import LiveFeed
from ..stream.live.intake import Intake
from ..stream.live.screening import Screening
from ..stream.live.settings import LiveSettings
from ..stream.live.status import RunStatus
from ..stream.live.stopping import Stop
from ..stream.live.upkeep import Upkeep
from ..stream.runtime.dataflow import run_dataflow
from ..stream.runtime.feed import Feed
from ..stream.runtime.settings import WorkerSettings
from ..stream.sinks.delivery import Delivery
from ..stream.sinks.settings import SinkSettings
from ..stream.storage.erasure import finish_requests
from ..stream.storage.folder import StateFolder
from ..stream.storage.progress import Progress
from ..stream.storage.settings_changes import review_settings
from .answering import answering
from .assembly import awards_of, build_engine, engine_settings, needs_ratings
from .catalogs import followed_catalog, has_catalog
from .settings_fit import FitFeed
from .warm_up import warm_up

_log = logging.getLogger(__name__)


def run_live(settings: Settings, state: Path, out: Path | None, stop: Stop) -> None:
    """Returns when asked to stop, or at the end of the topic if the settings say so."""
    live, workers, ratings = settings[LiveSettings], settings[WorkerSettings], needs_ratings(settings)
    used = orjson.loads(orjson.dumps(engine_settings(settings) | settings.of(ReadSettings)))  # as a manifest has them
    clients = Clients(settings[KafkaSettings])
    _refuse_loops(settings, state, out)
    _check_digest(settings[SinkSettings])
    if out:
        check_output(out)

    with ExitStack() as stack:
        folder = stack.enter_context(StateFolder(state))
        finish_requests(folder)
        review_settings(folder.manifest, used, ReadSettings.__struct_fields__, ratings)
        loaded = folder.manifest.progress.backfilled
        backfill = Backfill(live.backfill, settings[ReadSettings], ratings, loaded, live.backfill_with)
        status = _connect(settings, clients, folder, stop, stack)
        # Before anything is read, so that `--start latest` means this moment even if the process now dies.
        folder.commit(status.intake.progress(), used)

        snapshot = folder.snapshot()
        awards = stack.enter_context(awards_of(settings, follow=True))
        alerts = [entry.alert for entry in folder.outbox.entries]
        catalog = stack.enter_context(followed_catalog(settings, folder, status.checkpoints))
        engine = build_engine(
            settings, alerts=alerts, models=snapshot.models(), live=True, dropped=folder.outbox.dropped, catalog=catalog
        )
        stack.callback(engine.close)
        warm_up(engine)
        upkeep = Upkeep(folder, status.checkpoints, status.delivery, settings[ScoringSettings].retain_ns)
        screening = Screening(folder, upkeep, status.intake.skipped)
        catch_up = CatchUp(settings[ScoringSettings])
        live_feed = LiveFeed(
            status,
            snapshot.stored(),
            backfill,
            upkeep,
            screening,
            catch_up,
            live,
            stop,
            awards,
            bool(engine.branches) or has_catalog(settings),
            bool(out),
        )
        feed: Feed = FitFeed(stack.enter_context(closing(live_feed)), settings)
        watched = stack.enter_context(answering(settings, engine, feed, status, alerts, state))
        upkeep.on_erased = watched.views.erase
        del alerts  # or those that are erased would stay in memory
        run_dataflow(engine, watched, workers)

        if out and live_feed.last:
            result = _result(live_feed.last, folder, status, used)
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


def _connect(settings: Settings, clients: Clients, folder: StateFolder, stop: Stop, stack: ExitStack) -> RunStatus:
    """Opens the source, the sinks and the checkpoints, which `stack` closes."""
    live, sinks, topics = settings[LiveSettings], settings[SinkSettings], settings[KafkaSettings].topics
    saved = folder.manifest.progress
    decoder = RecordDecoder(
        settings[ReadSettings], settings[RecordSettings], ratings=needs_ratings(settings), remembered=saved.remembered
    )
    source = stack.enter_context(closing(Source(clients, topics, settings[FollowSettings], saved.topics)))
    _log.info("Following %s at %s, with state in %s", ", ".join(topics), clients.brokers, folder.path)
    delivery = stack.enter_context(closing(Delivery(sinks, clients, folder, stop.out_of_time, live.stop_at_end)))

    def after_commit(progress: Progress) -> None:
        source.show_checkpoint(progress.topics)

    checkpoints = Checkpoints(folder, live.checkpoint_every_s, delivery.dead_letters, after_commit)
    stack.callback(checkpoints.close)
    stack.callback(stop.request)  # after an error, so that a checkpoint does not wait for ever on its dead letters
    intake = Intake(source, decoder, saved, live.max_reject_share, lambda: folder.snapshot().events())
    return RunStatus(intake, delivery, checkpoints)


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
