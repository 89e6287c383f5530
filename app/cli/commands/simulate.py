import tempfile
from pathlib import Path

import click

from ...config.settings import Settings
from ...simulation.settings import GrowthSettings
from ...state.errors import FirstlightError
from ..options import Command, with_settings

_WRITERS = {".csv": "write_csv", ".jsonl": "write_ndjson", ".parquet": "write_parquet"}


@click.command("simulate", cls=Command)
@click.option("--out", type=Path, required=True, metavar="LOG", help="The log to write: .csv, .jsonl or .parquet.")
@with_settings(GrowthSettings)
def command(out: Path, settings: Settings) -> None:
    """Write a log from the growth model, with the users' true types beside it."""
    if out.suffix.lower() not in _WRITERS:
        raise FirstlightError(f"--out must end in one of {', '.join(_WRITERS)}, and {out} does not")
    from ...simulation.run import grow

    log, types = grow(settings[GrowthSettings])
    types_path = out.with_stem(f"{out.stem}-types")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".firstlight-") as scratch:
        for table, path in ((log, out), (types, types_path)):
            draft = Path(scratch, path.name)
            getattr(table, _WRITERS[out.suffix.lower()])(draft)
            draft.replace(path)
    click.echo(f"Wrote {len(log):,} links to {out}")
    click.echo(f"Wrote {len(types):,} users, {types['fitness_driven'].sum():,} of them fitness-driven, to {types_path}")
