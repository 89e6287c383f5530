"""The three river classifiers behind one face, each of which can be stored as plain data."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from msgspec import Struct

from ...state.native.arrays import Array
from ...state.perceptive.feature_rows import weighted_sums, within_margin
from ..branches.river_models import load_linear_models
from .settings import ModelName

MOST_KEPT_EXAMPLES = 50_000


class LinearState(Struct, tag="linear"):
    weights: dict[int, float]
    squared_gradients: dict[int, float]
    """These two are by column."""
    intercept: float


class TrainingRound(Struct):
    rows: bytes
    """Little-endian float64, in the order they were learned."""
    labels: list[bool]


class TreesState(Struct, tag="trees"):
    """river has no public way to build a tree but to teach it, so trees are stored as the rounds that grew them."""

    rounds: list[TrainingRound]
    is_whole: bool
    """False once the oldest rounds have been dropped."""


class Linear:
    """A linear model with hinge loss."""

    def __init__(self, state: LinearState | None = None) -> None:
        load_linear_models()
        from river import linear_model, optim

        state = state or LinearState({}, {}, 0.0)
        self._optimizer = optim.AdaGrad(0.4)
        self._model = linear_model.LogisticRegression(
            self._optimizer, optim.losses.Hinge(), intercept_lr=0.03, intercept_init=state.intercept
        )
        for column, weight in state.weights.items():
            # river sets a weight when it first learns from the column, even from an example that counts for nothing.
            self._model.initializer = optim.initializers.Constant(weight)
            self._model.learn_one({column: 0.0}, False, w=0.0)
        self._model.initializer = optim.initializers.Zeros()
        self._optimizer.g2.update(state.squared_gradients.items())

    def learn(self, rows: Array, labels: Array) -> None:
        """An example beyond the margin would change nothing, so river is spared those. Most are."""
        model, signs, row = self._model, np.where(labels, 1.0, -1.0), 0
        while (row := within_margin(rows, signs, self._weights(rows), model.intercept, row)) < len(rows):
            model.learn_one(_present(rows[row].tolist()), bool(labels[row]))
            row += 1

    def scores(self, rows: Array) -> Array:
        return weighted_sums(rows, self._weights(rows))

    def state(self) -> LinearState:
        by_column: list[Any] = [self._model.weights, dict(self._optimizer.g2)]
        return LinearState(by_column[0], by_column[1], self._model.intercept)

    def _weights(self, rows: Array) -> Array:
        weights = self._model.weights
        return np.array([weights.get(column, 0.0) for column in range(rows.shape[1])])


class Trees:
    """A forest, or boosted trees. Seeded, so that the same rounds grow the same trees."""

    def __init__(self, name: ModelName, seed: int, state: TreesState | None = None) -> None:
        self._model = _forest(seed) if name == "forest" else _boosting(seed)
        self._state = state or TreesState([], is_whole=True)
        for each in self._state.rounds:
            _teach(self._model, np.frombuffer(each.rows, "<f8").reshape(len(each.labels), -1), each.labels)

    def learn(self, rows: Array, labels: Array) -> None:
        rounds = self._state.rounds
        rounds.append(TrainingRound(rows.astype("<f8").tobytes(), labels.tolist()))
        _teach(self._model, rows, rounds[-1].labels)
        while len(rounds) > 1 and sum(len(each.labels) for each in rounds) > MOST_KEPT_EXAMPLES:
            del rounds[0]
            self._state.is_whole = False

    def scores(self, rows: Array) -> Array:
        return np.array([self._model.predict_proba_one(_present(row)).get(True, 0.0) for row in rows.tolist()])

    def state(self) -> TreesState:
        return self._state


Classifier = Linear | Trees
"""Takes rows of standardised features, with NaN for a missing value. A higher score means more likely."""


def classifier(name: ModelName, seed: int, state: LinearState | TreesState | None = None) -> Classifier:
    if name == "svm" and not isinstance(state, TreesState):
        return Linear(state)
    if name != "svm" and not isinstance(state, LinearState):
        return Trees(name, seed, state)
    raise ValueError("it holds another kind of classifier")


def _teach(model: Any, rows: Array, labels: list[bool]) -> None:
    for row, label in zip(rows.tolist(), labels, strict=True):
        model.learn_one(_present(row), label)


def _present(row: list[float]) -> dict[Hashable, float]:
    return {column: value for column, value in enumerate(row) if value == value}


def _forest(seed: int) -> Any:
    load_linear_models()
    from river import drift, forest

    # Each training round restates all the labels, which a drift detector would take for a reason to start again.
    steady: dict[str, Any] = {"drift_detector": drift.NoDrift(), "warning_detector": drift.NoDrift()}
    return forest.ARFClassifier(max_features=0.5, max_depth=8, leaf_prediction="mc", seed=seed, **steady)


def _boosting(seed: int) -> Any:
    load_linear_models()
    from river import ensemble, tree

    shallow = tree.HoeffdingTreeClassifier(max_depth=3, grace_period=100, delta=0.01, tau=0.2, leaf_prediction="mc")
    return ensemble.AdaBoostClassifier(shallow, seed=seed)
