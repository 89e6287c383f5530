"""Finds a delimited file's separator and header: the first line and split that name the wanted columns."""

import csv
from dataclasses import dataclass

from ...state.errors import FirstlightError
from . import limits
from .mapping import Mapping, MissingColumnError, Wanted

SEPARATORS = (",", "\t", ";", "|", "::")


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    names: list[str]
    mapping: Mapping
    header_lines: int


def find_layout(start: bytes, wanted: Wanted, given_names: list[str]) -> Layout:
    lines = start[: 2**20].decode(errors="replace").split("\n")[: limits.HEADER_LINES]
    if given_names:
        return _without_header(lines, wanted, given_names)
    best = (-1, 0)
    for line_number, line in enumerate(lines, 1):
        for candidate in SEPARATORS:
            cells = _cells(line, candidate)
            if (fit := (wanted.count_in(cells), len(cells))) > best:
                best, number, separator, names = fit, line_number, candidate, cells
        if best[0] == len(wanted.given):
            break
    try:
        return Layout(separator, names, wanted.find_in(names), number)
    except MissingColumnError as error:
        if wanted.count_in(names):
            raise
        raise MissingColumnError(f"{error}, or use --columns if the file has no header") from None


def _without_header(lines: list[str], wanted: Wanted, names: list[str]) -> Layout:
    mapping = wanted.find_in(names)
    fits = {sep: sum(len(_cells(line, sep)) == len(names) for line in lines) for sep in SEPARATORS}
    separator = max(reversed(fits), key=fits.__getitem__)  # on a tie, commas are the likeliest to be in the values
    if not fits[separator]:
        found = max(len(_cells(line, sep)) for line in lines for sep in SEPARATORS)
        raise FirstlightError(f"--columns names {len(names)} columns, but the file has {found}")
    has_header = [cell.casefold() for cell in _cells(lines[0], separator)] == [name.casefold() for name in names]
    return Layout(separator, names, mapping, int(has_header))


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = (
            line.split("::")
            if separator == "::"
            else next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        )
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]
