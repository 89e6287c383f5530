"""Turns settings into an engine with its side branches. Each is imported only when it is wanted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..config.settings import Settings
from ..operators.catalog.settings import CatalogSettings
from ..operators.perceptive.settings import PerceptiveSettings
from ..operators.rising.settings import RisingSettings
from ..operators.settings import ScoringSettings
from ..output.console import say_when_compiling
from ..stream.formats.settings import ReadSettings
from ..stream.kafka.settings import KafkaSettings
from ..stream.runtime.settings import WorkerSettings

if TYPE_CHECKING:
    from ..operators.alerts.tracker import Dropped
    from ..operators.branches.protocol import Branch
    from ..operators.catalog.catalog import Catalog
    from ..operators.engine.graph import Engine
    from ..operators.engine.ticks import Alert
    from ..state.links.events import Awards


def needs_ratings(settings: Settings) -> bool:
    return settings[ScoringSettings].min_rating is not None or settings[PerceptiveSettings].enabled


def engine_settings(settings: Settings) -> dict[str, Any]:
    """The settings that bear on the results, for a summary."""
    perceptive = [PerceptiveSettings] if settings[PerceptiveSettings].enabled else []
    rising = [RisingSettings] if settings[RisingSettings].rising else []
    used = settings.of(ScoringSettings, *perceptive, *rising) | {"workers": settings[WorkerSettings].shards}
    source = settings.get(CatalogSettings) or CatalogSettings()
    if source.catalog is not None:
        used["catalog"] = str(Path(source.catalog).absolute())  # for the commands that read a state folder
    return used | ({} if source.catalog_topic is None else {"catalog_topic": source.catalog_topic})


def build_engine(
    settings: Settings,
    *,
    alerts: Iterable[Alert] = (),
    models: Mapping[str, bytes] | None = None,
    live: bool = False,
    dropped: Dropped | None = None,
    catalog: Catalog | None = None,
) -> Engine:
    """From the sections in `sections.ENGINE`. It reads the catalogue that they name, unless it is given one."""
    from ..operators.alerts.tracker import NONE_DROPPED
    from ..operators.engine.graph import Engine
    from .catalogs import read_catalog_of

    say_when_compiling()
    scoring, branches = settings[ScoringSettings], list["Branch"]()
    if settings[PerceptiveSettings].enabled:
        from ..operators.perceptive.branch import PerceptiveBranch

        branches.append(PerceptiveBranch(settings[PerceptiveSettings], scoring, live=live))
    if settings[RisingSettings].rising:
        from ..operators.rising.branch import RisingBranch

        branches.append(RisingBranch(settings[RisingSettings], scoring))
    shards, catalog = settings[WorkerSettings].shards, read_catalog_of(settings) if catalog is None else catalog
    return Engine(scoring, shards, branches, alerts, models, live, dropped or NONE_DROPPED, catalog)


@contextmanager
def awards_of(settings: Settings, follow: bool = False) -> Iterator[Callable[[], Awards | None]]:
    """Something to call once a tick for `Tick.awards`. With `follow` it keeps reading a topic of awards."""
    if not settings[PerceptiveSettings].enabled:
        yield lambda: None
        return
    from ..stream.awards.source import awards_source

    kafka = settings.get(KafkaSettings)
    with closing(awards_source(settings[PerceptiveSettings], settings[ReadSettings], kafka, follow=follow)) as source:
        yield source.poll


def serve_as_worker(settings: Settings) -> bool:
    """If this is a replay's process other than 0, hold its shards until process 0 ends, and return True."""
    cluster = settings[WorkerSettings]
    if cluster.process_id:
        from ..stream.runtime.dataflow import run_dataflow

        run_dataflow(build_engine(settings), None, cluster)
    return cluster.process_id > 0
