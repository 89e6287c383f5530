"""Brings a state folder's last checkpoint back in this process, for the commands that only read it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..config import sections
from ..config.settings import Settings
from ..operators.catalog.catalog import Catalog
from ..operators.engine.graph import Engine
from ..operators.engine.ticks import Alert, Mode, Outcome, Tick
from ..output.console import Progress
from ..stream.formats.settings import ReadSettings
from ..stream.runtime.settings import WorkerSettings
from ..stream.storage.catalog import stored_catalog
from ..stream.storage.snapshot import Snapshot
from .assembly import awards_of, build_engine

_log = logging.getLogger(__name__)

_SECTIONS = (ReadSettings, *sections.ENGINE)


@contextmanager
def restored(
    snapshot: Snapshot, sent: list[Alert], changes: Mapping[str, Any], catalog: str | None, progress: Progress
) -> Iterator[tuple[Engine, Outcome]]:
    """With the last run's settings but for `changes`, on one worker. `catalog` is a file to use in place of its own."""
    known = {name for section in _SECTIONS if section is not WorkerSettings for name in section.__struct_fields__}
    values = {name: value for name, value in snapshot.settings.items() if name in known} | dict(changes)
    values.pop("catalog_topic", None)
    if catalog is None and (file := values.get("catalog")) and not Path(file).exists():
        _log.warning("The catalogue (%s) is not at hand, so names are left out and scores may differ", file)
        del values["catalog"]
    settings, stored = Settings(_SECTIONS, values | ({"catalog": catalog} if catalog else {})), snapshot.stored()
    kept = None if catalog or values.get("catalog") else Catalog(stored_catalog(snapshot.folder))
    with closing(build_engine(settings, alerts=sent, models=snapshot.models(), live=True, catalog=kept)) as engine:
        with awards_of(settings) as poll, closing(stored.ticks(poll())) as ticks:
            done = 0
            for tick in ticks:
                engine.advance(tick)
                progress("Reading", done := done + len(tick.events or ()), stored.count)
        yield engine, engine.advance(Tick(None, stored.now_ns, Mode.REHEARSE, last=True))
