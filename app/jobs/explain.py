"""The view of a user, from a state folder."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..config.settings import Settings
from ..embedding.scorer import SECTIONS, embedded_settings
from ..operators.engine.ticks import Mode, Tick
from ..operators.units import from_rfc3339
from ..output.console import Progress, no_progress
from ..queries.answers import User
from ..queries.views import Views
from ..state.errors import FirstlightError
from ..stream.storage.snapshot import Snapshot
from .assembly import awards_of, build_engine

_log = logging.getLogger(__name__)

_PATIENCE_S = 12  # two checkpoints, at the usual pace


def view_of(user: str, state: Path, awards: str | None, progress: Progress = no_progress) -> User:
    """Scores are those of the last checkpoint. Alerts are those sent up to this moment."""
    user = user.encode(errors="replace").decode()  # arguments need not be UTF-8, though ids are
    with _restored(_checkpoint_for(user, state), awards, progress) as views:
        if view := views.user(user, 0):
            return view
        similar = [repr(match["user"]) for match in views.search(user, 3)["users"]] if user else []
    hint = f"; did you mean {' or '.join(similar)}?" if similar else ""
    raise FirstlightError(f"the user {user!r} has no links as of the last checkpoint in {state}{hint}")


def _checkpoint_for(user: str, state: Path) -> Snapshot:
    """People ask just after an alert, when the events behind it may not be in a checkpoint yet."""
    snapshot, deadline = Snapshot(state), time.monotonic() + _PATIENCE_S
    own = [alert for alert in snapshot.alerts() if alert["kind"] == "discoverer" and alert["user"] == user]
    while own and snapshot.manifest.progress.now_ns < from_rfc3339(own[-1]["timestamp"]):
        if time.monotonic() > deadline:
            _log.warning("The last checkpoint is older than this user's last alert")
            break
        time.sleep(0.1)
        snapshot = Snapshot(state)
    return snapshot


@contextmanager
def _restored(snapshot: Snapshot, awards: str | None, progress: Progress) -> Iterator[Views]:
    settings, sent, stored = _settings_of(snapshot, awards), snapshot.alerts(), snapshot.stored()
    with closing(build_engine(settings, alerts=sent, models=snapshot.models(), live=True)) as engine:
        with awards_of(settings) as poll, closing(stored.ticks(poll())) as ticks:
            done = 0
            for tick in ticks:
                engine.advance(tick)
                progress("Reading", done := done + len(tick.events or ()), stored.count)
        views = Views(engine, sent)
        views.record(engine.advance(Tick(None, stored.now_ns, Mode.REHEARSE, last=True)))
        yield views


def _settings_of(snapshot: Snapshot, awards: str | None) -> Settings:
    known = {name for section in SECTIONS for name in section.__struct_fields__}
    values = {name: value for name, value in snapshot.settings.items() if name in known}
    from_topic, file = values.pop("awards_topic", None), values.pop("awards", None)
    if awards is None and (from_topic or (file and not Path(file).exists())):
        _log.warning(
            "Perceptibility is left out, as the awards (%s) are not at hand; give --awards", from_topic or file
        )
        file = None
    return embedded_settings(values | {"awards": awards or file})
