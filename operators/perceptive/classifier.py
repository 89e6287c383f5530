"""The three river classifiers behind one face."""

from typing import Any

import numpy as np

from ...state.native.arrays import Array
from .settings import ModelName


class Classifier:
    """Takes rows of standardised features, with NaN for a missing value. Bounded in size, and seeded."""

    def __init__(self, name: ModelName, seed: int) -> None:
        self._name = name
        self._model = _model(name, seed)

    def learn(self, rows: Array, labels: Array) -> None:
        for row, label in zip(rows.tolist(), labels.tolist(), strict=True):
            self._model.learn_one(_present(row), label)

    def scores(self, rows: Array) -> Array:
        """Higher means more likely. These are not probabilities."""
        if self._name == "svm":
            weights = self._model.weights
            margins: Array = np.nansum(rows * [weights.get(column, 0.0) for column in range(rows.shape[1])], axis=1)
            return margins
        return np.array([self._model.predict_proba_one(_present(row)).get(True, 0.0) for row in rows.tolist()])


def _present(row: list[float]) -> dict[int, float]:
    return {column: value for column, value in enumerate(row) if value == value}


def _model(name: ModelName, seed: int) -> Any:
    # river takes a second to import, which only a run with labels should pay.
    from river import drift, ensemble, forest, linear_model, optim, tree

    if name == "svm":
        return linear_model.LogisticRegression(optim.AdaGrad(0.4), optim.losses.Hinge(), intercept_lr=0.03)
    if name == "forest":
        # Each training round restates all the labels, which a drift detector would take for a reason to start again.
        steady: dict[str, Any] = {"drift_detector": drift.NoDrift(), "warning_detector": drift.NoDrift()}
        return forest.ARFClassifier(max_features=0.5, max_depth=8, leaf_prediction="mc", seed=seed, **steady)
    shallow = tree.HoeffdingTreeClassifier(max_depth=3, grace_period=100, delta=0.01, tau=0.2, leaf_prediction="mc")
    return ensemble.AdaBoostClassifier(shallow, seed=seed)
