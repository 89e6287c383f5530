from pathlib import Path

import click

from ...state.errors import FirstlightError


@click.command("forget")
@click.option("--user", "users", metavar="ID", multiple=True, help="A user to erase. May be repeated.")
@click.option("--item", "items", metavar="ID", multiple=True, help="An item to erase. May be repeated.")
@click.option("--state", type=Path, metavar="DIR", required=True, envvar="FIRSTLIGHT_STATE", help="The state folder.")
def command(users: tuple[str, ...], items: tuple[str, ...], state: Path) -> None:
    """Erase a user or an item from a state folder, and resolve their alerts.

    Stop `firstlight run` first. Its next start delivers the resolutions, and scores as if the events had never come.
    """
    if not (users or items) or "" in users + items:
        raise FirstlightError("name whom or what to forget with --user ID or --item ID")
    if any(each.encode(errors="replace").decode() != each for each in users + items):
        raise FirstlightError("an id must be UTF-8 text")
    from ...stream.storage.folder import StateFolder
    from ...stream.storage.forgetting import Forgetting
    from ...stream.storage.snapshot import require_state_folder

    require_state_folder(state)
    with StateFolder(state) as folder:
        forgotten = Forgetting(folder, users, items).run()
    if not (forgotten.events or forgotten.alerts):
        print(f"{state} holds no event or alert with that id. Ids are compared exactly.")
        return
    print(f"Events erased: {forgotten.events:,}. Alerts erased: {forgotten.alerts:,}.")
    if forgotten.resolved:
        print(f"Alerts resolved: {forgotten.resolved:,}. The next run tells the sinks, and then drops the id for good.")
