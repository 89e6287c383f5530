"""What a checkpoint holds of the forecasts: only what folding the stored links again cannot bring back."""

from bisect import bisect_right
from contextlib import suppress
from typing import Literal

import msgspec
import numpy as np

from ...state.native.arrays import Array
from ...state.rising.examples import Examples, in_order
from ...state.rising.features import FEATURES, MEASURES, SCALE, Scaling
from ...state.rising.items import ForecastStore
from ...state.rising.layout import NONE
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
    scale: bytes | None = None
    """A row of `SCALE`. Without one, that of the stored events serves until the next is made."""


class _Format1(SavedForecasts):
    """Stored bare, with no checksum."""

    version: Literal[1]


def _row(trigger_links: int) -> np.dtype[np.void]:
    # Items go by a hash, so a row has a fixed size and an erased item's id does not linger here.
    fields = [("item", "<u8"), ("probability", "<f4"), ("trained", "?"), ("surprisal_feature", "<f4")]
    return np.dtype([*fields, ("surprisals", "<f4", (trigger_links,))])


def newest(store: ForecastStore) -> Array:
    """A shard's part of the saved forecasts, with their times."""
    records = store.records
    kept = np.flatnonzero(store.forecasts["item"] != NONE)[-MOST_FORECASTS:]
    forecasts = store.forecasts.take(kept)
    rows = np.zeros(len(kept), [("time_ns", np.int64), ("hash", np.uint64), ("row", _row(records.evidence.shape[1]))])
    rows["time_ns"], rows["hash"], own = forecasts["time_ns"], forecasts["hash"], rows["row"]
    own["item"], own["probability"], own["trained"] = forecasts["hash"], forecasts["probability"], forecasts["trained"]
    own["surprisals"] = records.evidence["surprisal"][kept]
    # Where an adopter has withdrawn, a restart will put others in these places.
    own["surprisals"][(records.adoptions["user"][forecasts["item"]] == NONE).any(axis=1)] = np.nan
    return rows


def capture(
    question: Question,
    clock_ns: int,
    announced_ns: int,
    model: ModelState,
    scaling: Scaling,
    examples: Examples,
    shards: list[Array],
) -> SavedForecasts:
    rows = in_order(shards)["row"][-MOST_FORECASTS:]
    for own in examples.closed, examples.open:
        found, places = _shared(own["hash"], rows["item"])
        rows["surprisal_feature"][places] = own["features"][found, _SURPRISAL]
    return SavedForecasts(
        question=question,
        clock_ns=clock_ns,
        announced_ns=announced_ns,
        unlearned=len(examples.closed),
        model=model,
        moments=scaling.moments.tolist(),
        forecasts=rows.tobytes(),
        scale=scaling.scale.tobytes(),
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
        np.frombuffer(saved.scale or b"", SCALE)
        _rows_of(saved)
        return saved
    return None


def _load(data: bytes) -> SavedForecasts:
    with suppress(ValueError):
        return msgspec.msgpack.decode(data, type=_Format1)
    return saving.load(data, "forecasts", SavedForecasts)


def reinstate_examples(saved: SavedForecasts, examples: Examples, scaling: Scaling) -> None:
    """For examples that have been made again, up to `saved.clock_ns` and without surprisal."""
    stored = _rows_of(saved)
    rows, found = _shared(examples.open["hash"], stored["item"])
    examples.open["features"][rows, _SURPRISAL] = stored["surprisal_feature"][found]
    if len(examples.open):
        scaling.moments[:] = saved.moments
        scaling.scale = np.frombuffer(saved.scale, SCALE) if saved.scale else scaling.scale


def reinstate_forecasts(saved: SavedForecasts, store: ForecastStore) -> None:
    """Gives a shard's forecasts up to `saved.clock_ns` what was saved of them."""
    stored, forecasts = _rows_of(saved), store.forecasts[: bisect_right(store.forecasts["time_ns"], saved.clock_ns)]
    rows, found = _shared(forecasts["hash"], stored["item"])
    forecasts["offered"] = forecasts["time_ns"] <= saved.announced_ns
    forecasts["trained"][rows] = stored["trained"][found]
    forecasts["probability"][rows] = stored["probability"][found].astype(np.float64).round(6)
    store.records.evidence["surprisal"][rows] = stored["surprisals"][found]


def _rows_of(saved: SavedForecasts) -> Array:
    return np.frombuffer(saved.forecasts, _row(saved.question.trigger_links))


def _shared(hashes: Array, others: Array) -> tuple[Array, Array]:
    """The rows of each that the other has too."""
    _, rows, other_rows = np.intersect1d(hashes, others, return_indices=True)
    return rows, other_rows
