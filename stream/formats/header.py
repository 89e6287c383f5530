"""Finds a delimited file's separator and header: the first line and split that name the wanted columns."""

import csv
from typing import NamedTuple

from ...state.errors import FirstlightError
from . import limits
from .mapping import MissingColumnError, Wanted

SEPARATORS = (",", "\t", ";", "|", "::")


class Layout(NamedTuple):
    separator: str
    names: list[str]
    header_lines: int


def find_layout(start: bytes, wanted: Wanted, given_names: list[str]) -> Layout:
    lines = start[: 2**20].decode(errors="replace").split("\n")[: limits.HEADER_LINES]
    if given_names:
        return _without_header(lines, given_names)
    best = (-1, 0)
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            cells = _cells(line, separator)
            if (fit := (wanted.count_in(cells), len(cells))) > best:
                best, layout = fit, Layout(separator, cells, number)
        if best[0] == len(wanted.given):
            break
    if not best[0] and wanted.given:
        remedy = "name them with flags, or use --columns if the file has no header"
        raise MissingColumnError(f"found no known columns in {lines[0][:80]!r}; {remedy}")
    return layout


def _without_header(lines: list[str], names: list[str]) -> Layout:
    fits = {sep: sum(len(_cells(line, sep)) == len(names) for line in lines) for sep in (" ", *SEPARATORS)}
    separator = max(reversed(fits), key=fits.__getitem__)  # on a tie, spaces and commas are likeliest to be in values
    if not fits[separator]:
        found = max(len(_cells(line, sep)) for line in lines for sep in SEPARATORS)
        raise FirstlightError(f"--columns names {len(names)} columns, but the file has {found}")
    has_header = [cell.casefold() for cell in _cells(lines[0], separator)] == [name.casefold() for name in names]
    return Layout(separator, names, int(has_header))


def _cells(line: str, separator: str) -> list[str]:
    try:
        rows = csv.reader(
            [line.replace("::", "\x1f")], delimiter=separator.replace("::", "\x1f"), skipinitialspace=True
        )
        return [cell.strip().replace("\x1f", "::") for cell in next(rows)]
    except csv.Error:
        return []
