"""The files of the `features` command."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ..state.errors import FirstlightError
from ..stream.formats.settings import ReadSettings


def read_frame(path: Path, settings: ReadSettings) -> pl.DataFrame:
    """Every column, as it is to be written again."""
    kind = Path(path.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix
    try:
        if kind in (".csv", ".tsv"):
            separator, encoding = "," if kind == ".csv" else "\t", settings.encoding or "utf8"
            text = pl.read_csv(path, separator=separator, encoding=encoding, infer_schema=False, glob=False)
            return pl.DataFrame(map(_as_numbers, text))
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


def _as_numbers(text: pl.Series) -> pl.Series:
    """Only if that changes no value's spelling, so that an id such as 007 stays what it is."""
    for kind in pl.Int64(), pl.Float64():
        if (numbers := text.cast(kind, strict=False)).cast(pl.String).equals(text):
            return numbers
    return text
