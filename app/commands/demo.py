from pathlib import Path

import click


@click.command("demo")
@click.option(
    "--out", type=Path, metavar="DIR", default="firstlight-demo", show_default=True, help="The output folder."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=0, help="Seeds the simulation.")
def command(out: Path, seed: int) -> None:
    """Find the discoverers in a simulated log, and write its report. Needs no service and no download."""
    from ..console import show_warnings
    from ..demo import run_demo
    from ..output import check_output

    show_warnings()
    check_output(out)
    run_demo(out, seed)
