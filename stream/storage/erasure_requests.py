"""Requests to erase, and their answers, as files in the state folder.

A request stays until it has been carried out, so that whoever holds the folder after a crash finishes it.
"""

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from ...state.errors import FirstlightError
from ...state.links.events import Subjects
from .disk import PARTIAL, check_version, replace_file, sync_folder, writing

FORMAT = 1
FOLDER = "forget"
_REQUEST, _ANSWER = ".request", ".answer"
_ABANDONED_AFTER_S = {PARTIAL: 60, _ANSWER: 86_400}


class Forgotten(Struct, frozen=True):
    events: int
    alerts: int
    resolved: int
    unsent: int
    """Notices of resolution that a sink has yet to take. Each holds an id until then."""


class _Content(Struct):
    format: int
    subjects: Subjects


class Request:
    def __init__(self, path: Path) -> None:
        self._path = path

    @classmethod
    def submit(cls, state: Path, subjects: Subjects) -> Self:
        with writing(state / FOLDER):
            (state / FOLDER).mkdir(mode=0o700, exist_ok=True)
        path = state / FOLDER / f"{time.time_ns()}-{secrets.token_hex(4)}{_REQUEST}"
        replace_file(path, msgspec.json.encode(_Content(FORMAT, subjects)))
        return cls(path)

    @classmethod
    def oldest(cls, state: Path) -> Self | None:
        """For the folder's holder. It also deletes what an interrupted `forget` left behind."""
        files = sorted((state / FOLDER).glob("*"))
        for file in files:
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > _ABANDONED_AFTER_S.get(file.suffix, float("inf")):
                    file.unlink()
        return next((cls(file) for file in files if file.suffix == _REQUEST), None)

    def subjects(self) -> Subjects:
        try:
            content = msgspec.json.decode(self._path.read_bytes(), type=_Content)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise FirstlightError(f"{self._path} is damaged; delete it and run `firstlight forget` again") from None
        check_version(self._path, content.format, FORMAT)
        return content.subjects

    def answer(self, forgotten: Forgotten) -> None:
        replace_file(self._path.with_suffix(_ANSWER), msgspec.json.encode(forgotten))
        with writing(self._path):
            self._path.unlink(missing_ok=True)
            sync_folder(self._path.parent)

    def take_answer(self) -> Forgotten | None:
        """None until the request has been carried out and is itself gone."""
        if self._path.exists():
            return None
        answer = self._path.with_suffix(_ANSWER)
        forgotten = msgspec.json.decode(answer.read_bytes(), type=Forgotten)
        answer.unlink()
        return forgotten
