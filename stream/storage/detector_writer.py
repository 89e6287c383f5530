"""Keeps a `Detector` in a state folder, in place of whatever that held."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import polars as pl

from ...operators.alerts.tracker import Dropped
from ...operators.engine.ticks import Alert
from .disk import write_blob
from .folder import StateFolder
from .progress import Progress
from .restore import StoredEvents
from .snapshot import MODELS
from .tombstones import Kind


class DetectorKeeper(StateFolder):
    def replace_all(
        self,
        stored: StoredEvents,
        progress: Progress,
        alerts: Sequence[Alert],
        dropped: Dropped,
        models: Mapping[str, bytes],
        settings: Mapping[str, Any],
        catalog: pl.DataFrame,
    ) -> None:
        """In the order of a checkpoint, and with one commit, so a crash leaves the earlier events."""
        self.stage(stored.parts)
        blobs = {name: write_blob(self._new_file(MODELS, name), model) for name, model in models.items()}
        self.outbox.replace(alerts, dropped)
        self._write_tombstones(
            {kind: stored.tombstones.contents.get(kind, b"") for kind in get_args(Kind)},
            append=False,
            settings=dict(settings),
            progress=progress,
            segments=self._staged,
            models=blobs,
            alerts=self.outbox.last_number,
            rejected_bytes=0,
            catalog=[self._write_catalog(catalog)] if len(catalog) else [],
            catalog_position=None,
        )
        self.rejects.cut_back(0)
