"""What the commands say. Results go to standard output, and progress and notes to standard error."""

import functools
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float, float | None], None]
"""Takes what is being done, how much of it is, and how much there is in all, if known."""


def no_progress(task: str, done: float, total: float | None) -> None:
    pass


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def plain(text: str) -> str:
    """An id made safe for a terminal: control characters are spelled out."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """Bars on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress
    from rich.console import Console

    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:

        def show(task: str, done: float, total: float | None) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task, total=total)
            bars.update(tasks[task], completed=done, total=total)

        yield show


def show_warnings() -> None:
    """Print the engine's warnings, and its notice that it is compiling, as plain notes."""

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(plain(record.getMessage()))

    logger = logging.getLogger("firstlight")
    logger.setLevel(logging.INFO)
    logger.handlers = [Notes()]


@functools.cache
def say_when_compiling() -> None:
    """Log once when numba first has to compile."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _event: object) -> None:
            if not self.said:
                self.said = True
                logging.getLogger("firstlight").info("Compiling kernels for this machine. Later runs start at once.")

        def on_end(self, _event: object) -> None:
            pass

    event.register("numba:compile", Notice())


def print_table(headings: list[str], rows: list[list[str]], numeric: range) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [
        Column(heading, justify="right" if place in numeric else "left", overflow="fold")
        for place, heading in enumerate(headings)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)
