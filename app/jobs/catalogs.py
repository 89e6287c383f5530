"""Turns settings into a catalogue, and keeps a live run's up to date."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeVar

from ..config.settings import Settings
from ..operators.catalog.catalog import Catalog
from ..operators.catalog.settings import CatalogSettings
from ..state.errors import FirstlightError
from ..stream.formats.settings import ReadSettings, RecordSettings
from ..stream.kafka.settings import KafkaSettings
from ..stream.runtime.read_ahead import ReadAhead
from ..stream.runtime.settings import WorkerSettings

if TYPE_CHECKING:
    import polars as pl

    from ..stream.catalog.file import CatalogFile
    from ..stream.catalog.topic import CatalogTopic
    from ..stream.live.checkpoints import Checkpoints
    from ..stream.storage.catalog import CatalogRecords
    from ..stream.storage.folder import StateFolder

_log = logging.getLogger(__name__)

_Batch = TypeVar("_Batch")


def has_catalog(settings: Settings) -> bool:
    return settings[CatalogSettings] != CatalogSettings()


def read_catalog_of(settings: Settings, folder: StateFolder | None = None) -> Catalog:
    """As it stands now. What a topic gives is kept in `folder`."""
    return _opened(settings, folder)[0]


@contextmanager
def read_beside(batches: Iterator[_Batch], settings: Settings) -> Iterator[tuple[Catalog, Iterator[_Batch]]]:
    """Reads and indexes the catalogue's file while a log loads. It is there once the batches have ended."""
    from ..stream.formats.catalog import catalog_blocks

    catalog = Catalog(is_shared=bool(settings[WorkerSettings].peers))
    blocks = ReadAhead(lambda: catalog_blocks(settings[CatalogSettings].catalog, settings[ReadSettings]))
    with ThreadPoolExecutor(1, thread_name_prefix="catalog") as thread:
        reading = thread.submit(catalog.load, blocks)

        def then_wait() -> Iterator[_Batch]:
            for batch in batches:
                if reading.done():
                    reading.result()  # so that a faulty file does not wait for a long log
                yield batch
            reading.result()

        yield catalog, then_wait()


@contextmanager
def followed_catalog(settings: Settings, folder: StateFolder, checkpoints: Checkpoints) -> Iterator[Catalog]:
    """Enter it before anything else is at work on the folder."""
    from ..stream.catalog.following import following
    from ..stream.storage.catalog import stored_catalog

    catalog, file, topic = _opened(settings, folder)

    def reload(entries: pl.DataFrame) -> None:
        catalog.replace(entries)
        _log.info("The catalogue has changed, and has %s rows", f"{len(entries):,}")

    def keep(records: CatalogRecords) -> None:
        """On the folder's thread, so that an erasure comes either before it or after it."""
        checkpoints.run(lambda: catalog.update(folder.add_to_catalog(records)))

    if topic:
        folder.on_catalog_cut = lambda: catalog.replace(stored_catalog(folder.path))
    with following(topic.poll, keep) if topic else following(file.poll, reload) if file else nullcontext():
        yield catalog


def _opened(settings: Settings, folder: StateFolder | None) -> tuple[Catalog, CatalogFile | None, CatalogTopic | None]:
    """The other processes of a cluster get theirs from process 0."""
    source, cluster = settings.get(CatalogSettings) or CatalogSettings(), settings[WorkerSettings]
    catalog, file, topic = Catalog(is_shared=bool(cluster.peers)), None, None
    if source.catalog is not None and not cluster.process_id:
        from ..stream.catalog.file import CatalogFile

        file = CatalogFile(source.catalog, settings[ReadSettings])
        catalog.update(file.read())
    elif source.catalog_topic is not None and not cluster.process_id:
        from ..stream.storage.catalog import stored_catalog

        if folder:
            folder.keep_catalog_of(source.catalog_topic)
            catalog.update(stored_catalog(folder.path))
        topic = _topic(source.catalog_topic, settings, folder)
        if records := topic.poll():
            catalog.update(folder.add_to_catalog(records) if folder else records.entries)
    return catalog, file, topic


def _topic(name: str, settings: Settings, folder: StateFolder | None) -> CatalogTopic:
    from ..stream.catalog.topic import CatalogTopic  # only now, as it loads librdkafka
    from ..stream.formats.catalog import CatalogDecoder
    from ..stream.kafka.clients import Clients
    from ..stream.storage.manifest import CatalogPosition

    if (kafka := settings.get(KafkaSettings)) is None:
        raise FirstlightError("--catalog-topic needs --brokers; here, give the catalogue as a file with --catalog")
    if name in kafka.topic:
        raise FirstlightError("--catalog-topic is also a --topic; for categories from the events, give --category")
    position = (folder and folder.manifest.catalog_position) or CatalogPosition(name)
    return CatalogTopic(position, Clients(kafka), CatalogDecoder(settings[ReadSettings], settings[RecordSettings]))
