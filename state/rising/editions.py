"""The model as plain numbers, as it stood after each training round. With these any shard can forecast."""

import numpy as np

from ..native.arrays import Array
from ..native.kernel import leaf
from .features import FEATURES, in_force

EDITION = np.dtype(
    [
        ("after_ns", np.int64),  # it is for triggers after this time
        ("weights", np.float64, (len(FEATURES),)),
        ("slope", np.float64),
        ("intercept", np.float64),
        ("trained", np.bool_),
    ],
    align=True,
)

_SCORE_SCALE, _SCORE_GAIN = 0.2, 1.5  # scores of about unit size let slope and intercept share one step


def scores(guesses: Array) -> Array:
    """Odds grow more slowly than the guess at an item's rank does, far from the usual."""
    scaled: Array = _SCORE_GAIN * np.arcsinh(guesses / _SCORE_SCALE)
    return scaled


def predict(features: Array, times_ns: Array, editions: Array) -> tuple[Array, Array]:
    """Each forecast's probability, and whether the model was trained by its time."""
    rows, guesses = in_force(editions, times_ns), np.empty(len(features))
    _guess(features, editions, rows, guesses)
    log_odds = editions["slope"][rows] * scores(guesses) + editions["intercept"][rows]
    return (0.5 + np.tanh(log_odds / 2) / 2).round(6), editions["trained"][rows]


@leaf
def _guess(features: Array, editions: Array, rows: Array, guesses: Array) -> None:
    """Not a matrix product, whose last bits depend on how many rows it has."""
    for row in range(len(guesses)):
        edition, guess = editions[rows[row]], 0.0
        for column in range(features.shape[1]):
            guess += features[row, column] * edition.weights[column]
        guesses[row] = guess
