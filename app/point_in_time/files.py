"""The files of the `features` command."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from ..output.libraries import integers_if_plain
from ..state.errors import FirstlightError
from ..stream.formats.settings import ReadSettings
from .frames import key_columns


def read_frame(path: Path, settings: ReadSettings) -> pl.DataFrame:
    """Every column, as it is to be written again."""
    kind = Path(path.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix
    try:
        if kind in (".csv", ".tsv"):
            return _read_delimited(path, "," if kind == ".csv" else "\t", settings)
        if kind in (".jsonl", ".ndjson"):
            return pl.read_ndjson(path, infer_schema_length=None)
        return pl.read_ipc(path) if kind in (".arrow", ".feather") else pl.read_parquet(path)
    except (pl.exceptions.PolarsError, UnicodeDecodeError) as error:
        raise FirstlightError(f"--at: cannot read {path}: {str(error).splitlines()[0]}") from None


@contextmanager
def replacing(out: Path, inputs: Iterable[str | Path | None]) -> Iterator[Path]:
    """Gives a path to write, which then takes the place of `out`. Fails now, and not after a long run, if it cannot."""
    if out.is_dir():
        raise FirstlightError(f"--out: {out} is a folder; name a Parquet file")
    if any(path and Path(path).resolve() == out.resolve() for path in inputs):
        raise FirstlightError(f"--out: {out} is also an input")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".firstlight-", dir=out.parent) as scratch:
        yield (staged := Path(scratch, out.name))
        staged.replace(out)


def _read_delimited(path: Path, separator: str, settings: ReadSettings) -> pl.DataFrame:
    """Ids and times keep their spelling, so that 007 stays what it is. Polars finds the types of the other columns."""
    read = partial(pl.read_csv, path, separator=separator, encoding=settings.encoding or "utf8", glob=False)
    keys = key_columns(read(n_rows=1, infer_schema=False), settings).values()
    table = read(schema_overrides=dict.fromkeys(keys, pl.String), infer_schema_length=None)
    return table.with_columns(integers_if_plain(table[name]) for name in keys)
