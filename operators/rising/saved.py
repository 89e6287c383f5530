"""What a checkpoint holds of the forecasts: only what folding the stored links again cannot bring back."""

import logging

import msgspec
import numpy as np

from ...state.ids.interner import Names
from ...state.ids.tie_break import own_lots
from ...state.rising.features import FEATURES, MEASURES
from ...state.rising.store import Ledger
from .model import ModelState, RisingModel

_log = logging.getLogger(__name__)

VERSION = 1
MOST_FORECASTS = 200_000
_SURPRISAL = FEATURES.index("surprisal")


class Question(msgspec.Struct, frozen=True):
    """What the model was learning. Its answers are no use for another question."""

    horizon_ns: int
    trigger_links: int
    min_rating: float | None
    window_ns: tuple[int, int]
    features: tuple[str, ...] = FEATURES


class Saved(msgspec.Struct, kw_only=True):
    version: int
    question: Question
    clock_ns: int
    """Links up to this time have had their forecasts."""
    announced_ns: int
    """Forecasts up to this time have had their chance of an alert."""
    unlearned: int
    """Outcomes that were waiting for a full lesson."""
    model: ModelState
    moments: list[list[float]]
    forecasts: bytes
    """The newest, as `_row` lays them out."""


def _row(trigger_links: int) -> np.dtype[np.void]:
    # Items go by a hash, so a row has a fixed size and an erased item's id does not linger here.
    fields = [("item", "<u8"), ("probability", "<f4"), ("trained", "?"), ("surprisal_feature", "<f4")]
    return np.dtype([*fields, ("surprisals", "<f4", (trigger_links,))])


def capture(question: Question, ledger: Ledger, model: RisingModel, items: Names, announced_ns: int) -> Saved:
    first = max(len(ledger) - MOST_FORECASTS, 0)
    featured = max(first, ledger.learned)
    forecasts = ledger.forecasts[first:]
    rows = np.zeros(len(forecasts), _row(question.trigger_links))
    rows["item"] = own_lots(items, forecasts["item"])
    rows["probability"], rows["trained"] = forecasts["probability"], forecasts["trained"]
    rows["surprisals"] = ledger.records.evidence["surprisal"][first : len(ledger)]
    rows["surprisal_feature"][featured - first :] = ledger.features(featured, len(ledger))[:, _SURPRISAL]
    return Saved(
        version=VERSION,
        question=question,
        clock_ns=ledger.clock_ns,
        announced_ns=announced_ns,
        unlearned=ledger.closed - ledger.learned,
        model=model.state(),
        moments=ledger.records.moments.tolist(),
        forecasts=rows.tobytes(),
    )


def encode(saved: Saved) -> bytes:
    return msgspec.msgpack.encode(saved)


def decode(data: bytes, question: Question) -> Saved | None:
    """None, with a line in the log, if the model must be learned again."""
    try:
        saved = msgspec.msgpack.decode(data, type=Saved)
        if saved.version != VERSION:
            raise ValueError(f"it has version {saved.version}")
        if saved.question != question:
            raise ValueError("it was made with other settings")
        RisingModel(saved.model)
        np.reshape(saved.moments, (2, len(MEASURES)))
        np.frombuffer(saved.forecasts, _row(question.trigger_links))
    except (msgspec.DecodeError, ValueError) as error:
        _log.warning("Learning to forecast again from the stored events. The saved model cannot be used: %s", error)
        return None
    return saved


def reinstate(saved: Saved, ledger: Ledger, items: Names) -> None:
    """Give back what was saved to a ledger that has folded the links up to `saved.clock_ns`."""
    records = ledger.records
    stored = np.frombuffer(saved.forecasts, _row(saved.question.trigger_links))
    _, rows, found = np.intersect1d(own_lots(items, ledger.forecasts["item"]), stored["item"], return_indices=True)
    stored = stored[found]
    records.forecasts["probability"][rows] = stored["probability"].astype(np.float64).round(6)
    records.forecasts["trained"][rows] = stored["trained"]
    records.evidence["surprisal"][rows] = stored["surprisals"]
    featured = rows >= ledger.learned
    features = ledger.features(ledger.learned, len(ledger))
    features[rows[featured] - ledger.learned, _SURPRISAL] = stored["surprisal_feature"][featured]
    if len(ledger):
        records.moments[:] = records.settled_moments[:] = saved.moments
