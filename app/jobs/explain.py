"""The view of a user, from the run that is going on a state folder or else from its last checkpoint."""

from __future__ import annotations

import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..operators.units import from_rfc3339
from ..output.console import Progress, no_progress
from ..queries.command_socket import Json
from ..state.errors import FirstlightError
from .asking import answer_of_run

if TYPE_CHECKING:
    from ..queries.answers import User
    from ..stream.storage.snapshot import Snapshot

_log = logging.getLogger(__name__)

_PATIENCE_S = 12  # two checkpoints, at the usual pace


def view_of(
    user: str, state: Path, awards: str | None, catalog: str | None, links: int, progress: Progress = no_progress
) -> User:
    """Only a checkpoint can be read with other `awards` or another `catalog`."""
    user = user.encode(errors="replace").decode()  # arguments need not be UTF-8, though ids are
    answer = None if awards or catalog else answer_of_run(state, {"command": "explain", "user": user, "links": links})
    where = f"in the run on {state}"
    if answer is None:
        answer = _from_checkpoint(user, state, awards, catalog, links, progress)
        where = f"as of the last checkpoint in {state}"
    elif answer["is_catching_up"]:
        _log.warning("The run is catching up, so its figures are incomplete")
    view: User | None = answer["view"]
    if view is None:
        hint = f"; did you mean {' or '.join(map(repr, answer['similar']))}?" if answer["similar"] else ""
        raise FirstlightError(f"the user {user!r} has no links {where}{hint}")
    return view


def _from_checkpoint(
    user: str, state: Path, awards: str | None, catalog: str | None, links: int, progress: Progress
) -> Json:
    """Scores are those of the checkpoint. Alerts are those sent up to this moment."""
    from ..queries.command_answers import explained  # only now, as these load the engine
    from ..queries.views import Views
    from .restoring import restored

    snapshot = _checkpoint_for(user, state)
    sent, changes = snapshot.alerts(), {"awards": awards or _awards_at_hand(snapshot), "awards_topic": None}
    with restored(snapshot, sent, changes, catalog, progress) as (engine, outcome):
        views = Views(engine, sent)
        views.record(outcome)
        return explained(views, engine, user, links)


def _checkpoint_for(user: str, state: Path) -> Snapshot:
    """People ask just after an alert, when the events behind it may not be in a checkpoint yet."""
    from ..stream.storage.snapshot import Snapshot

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
