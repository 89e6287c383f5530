"""A point-in-time join of a log's features onto a table."""

import logging
from contextlib import closing
from typing import Any

import polars as pl

from ..config import sections
from ..config.settings import Settings
from ..jobs.settings_fit import review_types
from ..jobs.sources import Reading
from ..operators.units import counted
from ..output.console import Progress, no_progress
from ..output.libraries import IdTypes, id_types_of, in_library_of, with_id_types
from ..state.errors import FirstlightError
from ..state.ids.interner import MISSING, Interner
from ..state.links.events import Numbered
from ..state.native.arrays import Array
from ..stream.formats.batch import Role
from ..stream.formats.settings import ReadSettings
from .frames import Frame
from .history import History
from .settings import SECTIONS, FeatureSettings
from .snapshots import snapshot_rows

_log = logging.getLogger(__name__)


def features(source: Any = None, at: Any = None, **settings: Any) -> Any:
    """Add to each row of `at` what the engine knew of its user and item strictly before its time.

    `at` is a pandas, Polars or Arrow table with a time and a user, an item or both. The result is of the same library,
    with the same rows in the same order. In its place, `every="7d"` gives snapshots of all users, or with `per="item"`
    of all items. `source` and the other `settings` are as for `replay`.
    """
    return run_features(source, at, Settings(SECTIONS, settings))


def run_features(source: Any, at: Any, settings: Settings, progress: Progress = no_progress) -> Any:
    """With the sections in `SECTIONS`."""
    if (at is None) == (settings[FeatureSettings].every is None):
        raise FirstlightError("give either --at, the rows to add features to, or --every for snapshots")
    settings, reading_settings = settings.with_defaults(*sections.ENGINE), settings[ReadSettings]
    id_types = id_types_of(source, reading_settings) if at is None else {}
    with closing(Reading(source, settings, progress)) as reading, closing(History(settings)) as history:
        frame = None if at is None else Frame(at, reading_settings)
        if frame is not None and frame.time_ns is None:
            raise FirstlightError("the frame needs a column of times; name it timestamp")
        history.load(reading)
        review_types(reading.types, reading_settings)
        if reasons := reading.rejects.reasons:
            rejected, commonest = counted(reasons.total(), "record"), reasons.most_common(1)[0][0]
            _log.warning("Left out %s of the log, most often because: %s", rejected, commonest)
        if frame is None:
            return in_library_of(source, _snapshots(history, settings[FeatureSettings], id_types, progress), id_types)
        assert frame.time_ns is not None
        rows = Numbered(_numbers(frame, "user", history.users), _numbers(frame, "item", history.items), frame.time_ns)
        return frame.with_columns(history.features(rows, frame.roles, progress))


def _numbers(frame: Frame, role: Role, names: Interner) -> Array:
    numbers = frame.numbers(role, names)
    if role in frame.roles and len(numbers) and len(names) and (numbers == MISSING).all():
        examples = frame.first_id(role), names.text(len(names) - 1)
        _log.warning("No %s of the frame is in the log: it has ids such as %r, and the log %r", role, *examples)
    return numbers


def _snapshots(history: History, settings: FeatureSettings, id_types: IdTypes, progress: Progress) -> pl.DataFrame:
    assert settings.every_ns
    role, rows = settings.per, snapshot_rows(history.events, settings.per, settings.every_ns)
    names, numbers = (history.users, rows.user) if role == "user" else (history.items, rows.item)
    ids = with_id_types(pl.DataFrame({role: names.all_texts().to_series()}), id_types)
    keys = ids[numbers].with_columns(timestamp=pl.Series(rows.time_ns).cast(pl.Datetime("ns", "UTC")))
    table = keys.hstack(history.features(rows, [role], progress))
    return table.filter(pl.col("user_links" if role == "user" else "item_degree") > 0).sort("timestamp", role)
