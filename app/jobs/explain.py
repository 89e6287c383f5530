"""The view of a user, from a state folder."""

import logging
import time
from pathlib import Path

from ..operators.units import from_rfc3339
from ..output.console import Progress, no_progress
from ..queries.answers import User
from ..queries.views import Views
from ..state.errors import FirstlightError
from ..stream.storage.snapshot import Snapshot
from .restoring import restored

_log = logging.getLogger(__name__)

_PATIENCE_S = 12  # two checkpoints, at the usual pace


def view_of(
    user: str, state: Path, awards: str | None, catalog: str | None, links: int, progress: Progress = no_progress
) -> User:
    """Scores are those of the last checkpoint. Alerts are those sent up to this moment."""
    user = user.encode(errors="replace").decode()  # arguments need not be UTF-8, though ids are
    snapshot = _checkpoint_for(user, state)
    sent, changes = snapshot.alerts(), {"awards": awards or _awards_at_hand(snapshot), "awards_topic": None}
    with restored(snapshot, sent, changes, catalog, progress) as (engine, outcome):
        views = Views(engine, sent)
        views.record(outcome)
        if view := views.user(user, links):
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


def _awards_at_hand(snapshot: Snapshot) -> str | None:
    topic, file = snapshot.settings.get("awards_topic"), snapshot.settings.get("awards")
    if topic or (file and not Path(file).exists()):
        _log.warning("Perceptibility is left out, as the awards (%s) are not at hand; give --awards", topic or file)
        return None
    return file
