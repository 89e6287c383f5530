"""A user's account, from a state folder to a terminal."""

import logging
import textwrap
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from .assembly import awards_of, build_engine
from .console import Progress, no_progress, plain, print_table
from .embedding.scorer import SECTIONS, embedded_settings
from .operators.ticks import Mode, Tick
from .operators.units import from_rfc3339
from .queries import wording
from .queries.accounts import Accounts
from .queries.answers import User
from .settings import Settings
from .state.errors import FirstlightError
from .stream.read_ahead import ReadAhead
from .stream.storage.snapshot import Snapshot

_log = logging.getLogger(__name__)

LINKS_LOOKED_AT = 1000
_ROWS = 10
_PATIENCE_S = 12  # two checkpoints, at the usual pace


def account_of(user: str, state: Path, awards: str | None, links: int, progress: Progress = no_progress) -> User:
    """Scores are those of the last checkpoint. Alerts are those sent up to this moment."""
    user = user.encode(errors="replace").decode()  # arguments need not be UTF-8, though ids are
    accounts = _restored(_checkpoint_for(user, state), awards, progress)
    account = accounts.user(user, links)
    if account is None:
        similar = [repr(match["user"]) for match in accounts.search(user, 3)["users"]] if user else []
        hint = f"; did you mean {' or '.join(similar)}?" if similar else ""
        raise FirstlightError(f"the user {user!r} has no links as of the last checkpoint in {state}{hint}")
    return account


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


def _restored(snapshot: Snapshot, awards: str | None, progress: Progress) -> Accounts:
    settings, sent = _settings_of(snapshot, awards), snapshot.alerts()
    now_ns, stored = snapshot.manifest.progress.now_ns, snapshot.manifest.events
    with closing(ReadAhead[Tick](snapshot.ticks)) as ticks:
        engine = build_engine(settings, alerts=sent, models=snapshot.models(), live=True)
        with awards_of(settings) as poll:
            engine.advance(Tick(None, now_ns, Mode.RESTORE, coming_events=stored, awards=poll()))
        done = 0
        for tick in ticks:
            engine.advance(tick)
            progress("Reading", done := done + len(tick.events or ()), stored)
    accounts = Accounts(engine, sent)
    accounts.record(engine.advance(Tick(None, now_ns, Mode.RESTORE, last=True)))
    return accounts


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


def print_account(account: User) -> None:
    print(f"{plain(account['user'])}: {account['verdict']}, as of {wording.moment(account['as_of'] or '')} UTC\n")
    print(textwrap.fill(" ".join(wording.case_for(account)), 100))
    if account["rising_record"]:
        print(wording.record_of(account["rising_record"]))
    if account["perceptive_account"]:
        print(textwrap.fill(wording.perceptibility_of(account["perceptive_account"]), 100))
        features = (f"{name} {value:.3g}" for name, value in account["features"].items() if value is not None)
        print(textwrap.fill(f"Features: {', '.join(features)}.", 100))

    print()
    for title, links in (
        ("Discoveries", account["evidence"]["items"]),
        ("Lately early on, and not popular yet", wording.open_picks(account)[:_ROWS]),
    ):
        rows = [
            [
                link["item"],
                wording.ordinal(link["place"] or 0),
                f"{link['degree']:,}",
                wording.moment(link["timestamp"]),
            ]
            for link in links
        ]
        _print_section(title, ["item", "adopter", "links now", "when"], rows, range(1, 3))

    alerts: list[Any] = account["alerts"]
    picks = [alert for alert in alerts if alert["kind"] == "pick"]
    rows = [
        [wording.moment(alert["timestamp"]), alert["kind"], alert["status"], alert.get("item", ""), wording.gist(alert)]
        for alert in alerts
        if alert not in picks[_ROWS:]
    ]
    title = "Alerts" + (f", with only the last {_ROWS} picks" if picks[_ROWS:] else "")
    _print_section(title, ["when", "kind", "status", "item", ""], rows, range(0))


def _print_section(title: str, headings: list[str], rows: list[list[str]], numeric: range) -> None:
    if rows:
        print(title)
        print_table(headings, rows, numeric)
