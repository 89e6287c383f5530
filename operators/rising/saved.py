"""What a checkpoint holds of the forecasts: only what folding the stored links again cannot bring back."""

from contextlib import suppress
from typing import Literal

import msgspec
import numpy as np

from ...state.ids.interner import Interner
from ...state.ids.tie_break import id_hashes
from ...state.rising.features import FEATURES, MEASURES
from ...state.rising.layout import NONE
from ...state.rising.store import ForecastStore
from ..branches import saving
from .model import ModelState, RisingModel

MOST_FORECASTS = 200_000
_SURPRISAL = FEATURES.index("surprisal")


class Question(msgspec.Struct, frozen=True):
    """What the model was learning. Its answers are no use for another question."""

    horizon_ns: int
    trigger_links: int
    min_rating: float | None
    window_ns: tuple[int, int]
    features: tuple[str, ...] = FEATURES


class SavedForecasts(msgspec.Struct, kw_only=True):
    question: Question
    clock_ns: int
    """Links up to this time have had their forecasts."""
    announced_ns: int
    """Forecasts up to this time have had their chance of an alert."""
    unlearned: int
    """Outcomes that were waiting for a full training round."""
    model: ModelState
    moments: list[list[float]]
    forecasts: bytes
    """The newest, as `_row` lays them out."""


class _Format1(SavedForecasts):
    """Stored bare, with no checksum."""

    version: Literal[1]


def _row(trigger_links: int) -> np.dtype[np.void]:
    # Items go by a hash, so a row has a fixed size and an erased item's id does not linger here.
    fields = [("item", "<u8"), ("probability", "<f4"), ("trained", "?"), ("surprisal_feature", "<f4")]
    return np.dtype([*fields, ("surprisals", "<f4", (trigger_links,))])


def capture(
    question: Question, store: ForecastStore, model: RisingModel, items: Interner, announced_ns: int
) -> SavedForecasts:
    owned = store.owned_rows()
    kept = owned[-MOST_FORECASTS:]
    forecasts, featured = store.forecasts.take(kept), kept >= store.learned
    rows = np.zeros(len(kept), _row(question.trigger_links))
    rows["item"] = id_hashes(items, forecasts["item"])
    rows["probability"], rows["trained"] = forecasts["probability"], forecasts["trained"]
    rows["surprisals"] = store.records.evidence["surprisal"][kept]
    # Where an adopter has withdrawn, a restart will put others in these places.
    rows["surprisals"][(store.records.adoptions["user"][forecasts["item"]] == NONE).any(axis=1)] = np.nan
    surprisal_features = store.features(store.learned, len(store))[:, _SURPRISAL]
    rows["surprisal_feature"][featured] = surprisal_features[kept[featured] - store.learned]
    return SavedForecasts(
        question=question,
        clock_ns=store.clock_ns,
        announced_ns=announced_ns,
        unlearned=int(np.count_nonzero((owned >= store.learned) & (owned < store.closed))),
        model=model.state(),
        moments=store.records.moments.tolist(),
        forecasts=rows.tobytes(),
    )


def encode(saved: SavedForecasts) -> bytes:
    return saving.dump(forecasts=saved)


def decode(data: bytes, question: Question) -> SavedForecasts | None:
    """None, with a line in the log, if the model must be learned again."""
    with saving.or_learned_again("forecasts"):
        saved = _load(data)
        saving.require_same(saved.question, question)
        RisingModel(saved.model)
        np.reshape(saved.moments, (2, len(MEASURES)))
        np.frombuffer(saved.forecasts, _row(question.trigger_links))
        return saved
    return None


def _load(data: bytes) -> SavedForecasts:
    with suppress(ValueError):
        return msgspec.msgpack.decode(data, type=_Format1)
    return saving.load(data, "forecasts", SavedForecasts)


def reinstate(saved: SavedForecasts, store: ForecastStore, items: Interner) -> None:
    """Give back what was saved to a store that has folded the links up to `saved.clock_ns`."""
    records = store.records
    stored = np.frombuffer(saved.forecasts, _row(saved.question.trigger_links))
    _, rows, found = np.intersect1d(id_hashes(items, store.forecasts["item"]), stored["item"], return_indices=True)
    stored = stored[found]
    records.forecasts["probability"][rows] = stored["probability"].astype(np.float64).round(6)
    records.forecasts["trained"][rows] = stored["trained"]
    records.evidence["surprisal"][rows] = stored["surprisals"]
    featured = rows >= store.learned
    features = store.features(store.learned, len(store))
    features[rows[featured] - store.learned, _SURPRISAL] = stored["surprisal_feature"][featured]
    if len(store):
        records.moments[:] = records.settled_moments[:] = saved.moments
