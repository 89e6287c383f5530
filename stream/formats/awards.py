"""The list of rewarded items."""

import os
import re
from collections.abc import Sequence

import polars as pl

from ...state.errors import FirstlightError
from ...state.ids.texts import Texts
from ...state.links.events import EARLIEST_NS, Awards
from .batch import Faults, Mapping, Role
from .item_tables import decode_item_values, item_table_blocks
from .mapping import MissingColumnError, Wanted
from .settings import ReadSettings


def read_awards(path: str | os.PathLike[str], settings: ReadSettings) -> Awards:
    """Items with optional dates, in any format a log may have, with a header."""
    try:
        table = pl.concat(item_table_blocks(path, _columns(settings), settings))
    except MissingColumnError:
        raise FirstlightError(f"{path}: awards need a header with `item`, and `date` if they are dated") from None
    if table.is_empty():
        raise FirstlightError(f"{path} lists no awards")
    return _awards(table)


def decode_awards(values: list[bytes], settings: ReadSettings) -> tuple[Awards, list[tuple[int, str]]]:
    """From JSON values. Also gives the index of each unusable one, with the reason."""
    table, _, rejects = decode_item_values(values, Faults(len(values)), _columns(settings), settings)
    return _awards(table), rejects


class _AwardColumns(Wanted):
    """Any column that looks dated counts: an award that lost its date would leak."""

    def candidates(self, role: Role, names: Sequence[str], found: Mapping) -> list[str]:
        dated = [name for name in names if role == "time" and re.search("(?i)date|time|year|_at$", name)]
        return super().candidates(role, names, found) or dated


def _columns(settings: ReadSettings) -> Wanted:
    return _AwardColumns({"item": settings.item, "time": settings.time}, optional=["time"], borrowed=["item", "time"])


def _awards(table: pl.DataFrame) -> Awards:
    return Awards(Texts.from_series(table["item"]), table["time"].fill_null(EARLIEST_NS).to_numpy())
