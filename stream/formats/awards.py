"""The list of rewarded items."""

import os

import polars as pl

from ...state.errors import FirstlightError
from ...state.ids.texts import Texts
from ...state.links.events import EARLIEST_NS, Awards
from .batch import Faults
from .item_tables import decode_item_values, item_table_blocks
from .mapping import USUAL_NAMES, Wanted
from .settings import ReadSettings

# Any column that looks dated counts: an award that lost its date would leak.
_NAMES = USUAL_NAMES | {"time": [*USUAL_NAMES["time"], ".*(date|time|year).*|.*(ed|won|given)at"]}


def read_awards(path: str | os.PathLike[str], settings: ReadSettings) -> Awards:
    """Items with optional dates, in any format a log may have, with a header."""
    needs = f"{path}: awards need a header with `item`, and `date` if they are dated"
    if not sum(map(len, blocks := list(item_table_blocks(path, _columns(settings), settings, needs)))):
        raise FirstlightError(f"{path} lists no awards")
    return _awards(pl.concat(blocks))


def decode_awards(values: list[bytes], settings: ReadSettings) -> tuple[Awards, list[tuple[int, str]]]:
    """From JSON values. Also gives the index of each unusable one, with the reason."""
    table, _, rejects = decode_item_values(values, Faults(len(values)), _columns(settings), settings)
    return _awards(table), rejects


def _columns(settings: ReadSettings) -> Wanted:
    return Wanted({"item": settings.item, "time": settings.time}, ["time"], borrowed=["item", "time"], usual=_NAMES)


def _awards(table: pl.DataFrame) -> Awards:
    return Awards(Texts.from_series(table["item"]), table["time"].fill_null(EARLIEST_NS).to_numpy())
