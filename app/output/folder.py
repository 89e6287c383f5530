"""Writes an output folder: all of it, or none."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import orjson

from ..state.errors import FirstlightError
from ..stream.storage.disk import json_lines
from .result import Result
from .spreadsheet import write_csv

Writer = Callable[[Path], Any]
_SUMMARY = "summary.json"


def check_output(out: Path) -> None:
    """Fail now, and not after a long run, if the folder cannot be written."""
    nearest = _nearest_existing(out)
    if not nearest.is_dir():
        raise FirstlightError(f"--out: {nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK):
        raise FirstlightError(f"--out: cannot write to {nearest}")
    _refuse_strangers(out, [_SUMMARY])


def write_output(result: Result, out: Path, users_format: str = "jsonl", more: Mapping[str, Writer] = {}) -> None:
    """`more` gives further files by name. An earlier output is replaced, and other files are left alone."""
    users = result.users
    write_users = {"jsonl": users.write_ndjson, "parquet": users.write_parquet, "csv": lambda to: write_csv(users, to)}
    writers: dict[str, Any] = {
        f"users.{users_format}": write_users[users_format],
        "alerts.jsonl": lambda to: to.write_bytes(json_lines(result.alert_records)),
        "rejected.jsonl": result.rejected.write_ndjson,
        **{f"{name}.jsonl": table.write_ndjson for name, table in result.extra.items()},
        **more,
    }
    summary = orjson.dumps(result.summary | {"files": [*writers]}, option=orjson.OPT_INDENT_2)
    writers[_SUMMARY] = lambda to: to.write_bytes(summary + b"\n")

    _refuse_strangers(out, [*writers])
    with tempfile.TemporaryDirectory(prefix=".firstlight-", dir=_nearest_existing(out)) as scratch:
        staged = Path(scratch, "out")
        staged.mkdir()
        for name, write in writers.items():
            write(staged / name)
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(out)
            return
        # The summary goes first and comes last, so a folder that has one is whole.
        for name in _earlier_files(out):
            (out / name).unlink(missing_ok=True)
        for name in writers:
            shutil.move(staged / name, out / name)


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if each.exists())


def _earlier_files(out: Path) -> list[str]:
    try:
        return [_SUMMARY, *(Path(name).name for name in orjson.loads((out / _SUMMARY).read_bytes())["files"])]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _refuse_strangers(out: Path, names: list[str]) -> None:
    earlier = _earlier_files(out)
    for name in names:
        if (out / name).exists() and name not in earlier:
            raise FirstlightError(f"{out / name} is not from an earlier run; move it, or choose another --out")
