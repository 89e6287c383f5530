from pathlib import Path

import click


@click.command("explain")
@click.argument("user")
@click.option("--state", type=Path, metavar="DIR", required=True, envvar="FIRSTLIGHT_STATE", help="The state folder.")
@click.option("--awards", metavar="FILE", help="The awards, if they are not where the last run found them.")
@click.option("--catalog", metavar="FILE", help="The catalogue, if it is not where the last run found it.")
@click.option("--json", "as_json", is_flag=True, help="Print the user as the API gives it.")
def command(user: str, state: Path, awards: str | None, catalog: str | None, as_json: bool) -> None:
    """Say why a user is, or is not, alerting.

    Asks the run that is going on a state folder, or else reads its last checkpoint with that run's settings.
    Put -- before a USER that starts with a dash.
    """
    import orjson

    from ...jobs.explain import view_of
    from ...output.console import show_warnings, showing_progress
    from ..user_printing import ROWS, print_user

    show_warnings()
    with showing_progress() as progress:
        view = view_of(user, state, awards, catalog, 0 if as_json else ROWS, progress)
    if as_json:
        click.echo(orjson.dumps(view, option=orjson.OPT_INDENT_2))
    else:
        print_user(view)
