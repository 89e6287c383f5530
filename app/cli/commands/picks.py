import sys
from pathlib import Path

import click


@click.command("picks")
@click.option("--state", type=Path, metavar="DIR", required=True, envvar="FIRSTLIGHT_STATE", help="The state folder.")
@click.option("--category", "categories", metavar="NAME", multiple=True, help="Only this category. May be repeated.")
@click.option("--lately", metavar="DURATION", help="How far back to look, such as 7d.  [default: as the run does]")
@click.option("--top", type=click.IntRange(0), metavar="N", help="How many items.  [default: 20, or all in a file]")
@click.option("--catalog", metavar="FILE", help="The catalogue, if it is not where the last run found it.")
@click.option("--csv", type=click.Path(dir_okay=False, allow_dash=True), metavar="FILE", help="Write CSV; - prints it.")
@click.option("--json", "as_json", is_flag=True, help="Print the lines of picking_now.jsonl.")
def command(
    state: Path,
    categories: tuple[str, ...],
    lately: str | None,
    top: int | None,
    catalog: str | None,
    csv: str | None,
    as_json: bool,
) -> None:
    """List what the alerting users are picking now.

    Asks the run that is going on a state folder, or else reads its last checkpoint with that run's settings.
    """
    from ...jobs.picks import as_flat, picks_in
    from ...output.console import note, show_warnings, showing_progress
    from ...output.pick_printing import print_picks
    from ...output.spreadsheet import write_csv

    if csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    show_warnings()
    with showing_progress() as progress:
        table, summary, alerting, as_of = picks_in(state, categories, lately, catalog, progress)
    if as_json:
        table[:top].write_ndjson(sys.stdout.buffer)
    elif csv:
        with click.open_file(csv, "wb") as file:
            write_csv(as_flat(table[:top]), file)
    else:
        print_picks(table, summary, alerting, 20 if top is None else top)
    note(f"As of {as_of}." if as_of else "The state folder has no events yet.")
