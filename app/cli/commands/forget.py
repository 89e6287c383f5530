import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import click

from ...state.errors import FirstlightError

MOST_IDS = 100_000
_MOST_FILE_BYTES = 64 * 2**20
_FILE: dict[str, Any] = {"type": click.File("rb"), "metavar": "FILE", "multiple": True}


@click.command("forget")
@click.option("--user", "users", metavar="ID", multiple=True, help="A user to erase. May be repeated.")
@click.option("--item", "items", metavar="ID", multiple=True, help="An item to erase. May be repeated.")
@click.option("--users-file", "user_files", **_FILE, help="Users to erase, one a line. - reads standard input.")
@click.option("--items-file", "item_files", **_FILE, help="Items to erase, one a line.")
@click.option("--state", type=Path, metavar="DIR", required=True, envvar="FIRSTLIGHT_STATE", help="The state folder.")
def command(
    users: Sequence[str],
    items: Sequence[str],
    user_files: Sequence[BinaryIO],
    item_files: Sequence[BinaryIO],
    state: Path,
) -> None:
    """Erase users and items from a state folder, and resolve their alerts.

    It works whether or not a run is going, and returns when they are gone. Scores are then as if their events had
    never come.
    """
    user_ids, item_ids = _ids(users, user_files), _ids(items, item_files)
    if not (user_ids or item_ids) or "" in user_ids | item_ids:
        raise FirstlightError("name whom or what to forget with --user ID or --item ID, or in a file")
    if len(user_ids) + len(item_ids) > MOST_IDS:
        raise FirstlightError(f"at most {MOST_IDS:,} ids can be forgotten at a time")
    from ...state.links.events import Subjects
    from ...stream.storage.erasure import forget

    @cache
    def say_once() -> None:
        print(f"Waiting for the process that is using {state} to erase them.", file=sys.stderr)

    forgotten = forget(state, Subjects(user_ids, item_ids), say_once)
    if not (forgotten.events or forgotten.alerts or forgotten.unsent):
        print(f"{state} holds no event or alert with those ids. Ids are compared exactly.")
        return
    print(f"Events erased: {forgotten.events:,}. Alerts erased: {forgotten.alerts:,}.")
    if forgotten.resolved:
        print(f"Alerts resolved: {forgotten.resolved:,}.")
    if forgotten.unsent:
        print(f"Notices that hold an id until a run has told the sinks: {forgotten.unsent:,}.")


def _ids(given: Sequence[str], files: Sequence[BinaryIO]) -> frozenset[str]:
    ids = set(given)
    for file in files:
        content = file.read(_MOST_FILE_BYTES + 1)
        if len(content) > _MOST_FILE_BYTES:
            raise FirstlightError(f"a file of ids may have at most {_MOST_FILE_BYTES >> 20} MiB")
        lines = content.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n").split("\n")
        ids.update(filter(None, lines))
    if any(each.encode(errors="replace").decode() != each for each in ids):
        raise FirstlightError("an id must be UTF-8 text")
    return frozenset(ids)
