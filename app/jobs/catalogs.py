"""Turns settings into a catalogue."""

from ..config.settings import Settings
from ..operators.catalog.catalog import Catalog
from ..operators.catalog.settings import CatalogSettings
from ..stream.formats.settings import ReadSettings
from ..stream.runtime.settings import WorkerSettings


def read_catalog_of(settings: Settings) -> Catalog:
    """As it stands now. The other processes of a cluster get theirs from process 0."""
    source, cluster = settings.get(CatalogSettings) or CatalogSettings(), settings[WorkerSettings]
    catalog = Catalog(is_shared=bool(cluster.peers))
    if source.catalog is not None and not cluster.process_id:
        from ..stream.formats.catalog import read_catalog

        catalog.update(read_catalog(source.catalog, settings[ReadSettings]))
    return catalog
