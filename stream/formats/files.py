"""The files that paths, folders and globs stand for, and the columns that folders' names hold."""

import glob
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pyarrow as pa

from ...state.errors import FirstlightError

STANDARD_INPUT = "-"

_log = logging.getLogger("firstlight")

# With no extension or that of a log, and then perhaps a rotation's number or date, and a compression.
_LOG_NAME = re.compile(
    r"(?!readme|licen[cs]e)([^.]*|.*\.([ctp]sv|dat|txt|log|inter|jsonl?|ndjson|parquet|arrows?|feather|ipc))"
    r"([-_.]\d[-_.:t\d]*)?|(?!readme|licen[cs]e).*\.(gz|bz2|xz|zstd?|lz4)([-_.]\d[-_.:t\d]*)?"
)
_HIDDEN = "hidden or bookkeeping"


def find_files(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """In the order given, and by name within a folder or glob. No file comes twice, and those skipped are logged."""
    if not paths:
        raise FirstlightError("no log was given")
    return list(dict.fromkeys(file for path in paths for file in _expand(os.fspath(path))))


def size_of(file: str) -> int | None:
    """None for standard input and pipes."""
    return Path(file).stat().st_size if file != STANDARD_INPUT and Path(file).is_file() else None


def folder_columns(file: str) -> dict[str, str | None]:
    """The values that Hive partitioning puts in a path, as in `date=2024-03-15/part-0.parquet`."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in Path(file).absolute().parent.parts if "=" in folder)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def shown_name(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else name.encode(errors="replace").decode()


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Turns what goes wrong in reading a source into one line that names it."""
    try:
        yield
    except FirstlightError as error:
        raise type(error)(f"{source}: {error}") from None
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
        detail = str(error).strip().partition("\n")[0]
        cause = getattr(error, "strerror", None) or f"damaged or cut short ({detail})"
        raise FirstlightError(f"cannot read {source}: {cause}") from None


def _expand(name: str) -> list[str]:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for an unknown user)
    if name == STANDARD_INPUT or (name and path.exists() and not path.is_dir()):
        return [str(path)]
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    if not (name and (matches := sorted(filter(Path.exists, matches)))):
        raise FirstlightError(f"{name}: no such file or folder")
    files: dict[str, dict[str, None]] = defaultdict(dict)  # by why they are skipped
    current_files = cache(_current_files)
    for match in matches:
        for file in sorted(filter(Path.is_file, match.rglob("*"))) if match.is_dir() else [match]:
            current = next((each for each in map(current_files, file.resolve().parents) if each is not None), None)
            if any(part.startswith((".", "_", "~$")) and "=" not in part for part in file.relative_to(match).parts):
                files[_HIDDEN][str(file)] = None
            elif current is not None and file.resolve() not in current:
                files["not in the Delta table's current version"][str(file)] = None
            else:
                is_log = file == match or _LOG_NAME.fullmatch(file.name.lower())
                files["" if is_log else "not named like logs"][str(file)] = None
    found = list(files.pop("", ()))
    for reason, skipped in files.items():
        shown = list(skipped)[: 3 if reason == _HIDDEN else 100]
        more = f" and {len(skipped) - len(shown):,} more" if len(shown) < len(skipped) else ""
        _log.warning("Skipped files that are %s: %s%s", reason, ", ".join(map(repr, shown)), more)
    if not found:
        raise FirstlightError(f"{name} has no log files in it")
    return found


def _current_files(folder: Path) -> set[Path] | None:
    """If the folder is a table, in which other files hold rows that have been deleted or replaced."""
    is_iceberg = folder.name == "data" and any(folder.parent.glob("metadata/*.metadata.json*"))
    if is_iceberg or (folder / ".hoodie").is_dir():
        table = f"{folder.parent} is an Iceberg" if is_iceberg else f"{folder} is a Hudi"
        raise FirstlightError(f"{table} table, whose files hold deleted rows too; export it as Parquet")
    if not (folder / "_delta_log").is_dir():
        return None
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise FirstlightError(f"{folder} is a Delta table, which needs an extra: pip install '.[delta]'") from None
    try:
        # As a dataset, it refuses the features that change what a file means, such as deletion vectors.
        return {(folder / file).resolve() for file in DeltaTable(folder).to_pyarrow_dataset().files}
    except Exception as error:
        raise FirstlightError(f"cannot read the Delta table {folder}: {str(error).splitlines()[0]}") from None
