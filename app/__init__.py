"""Finds the users who keep picking winners before everyone else, and says what they are picking now."""

import importlib
from typing import TYPE_CHECKING, Any

from .state.errors import FirstlightError

if TYPE_CHECKING:
    from .backtesting.run import Backtest, backtest
    from .embedding.detector import Detector
    from .embedding.operator import detect
    from .jobs.replay import replay
    from .output.result import Result
    from .perceptive.call import evaluate_perceptive
    from .point_in_time.join import features
    from .simulation.run import simulate

__all__ = [
    "Backtest",
    "Detector",
    "FirstlightError",
    "Result",
    "backtest",
    "detect",
    "evaluate_perceptive",
    "features",
    "replay",
    "simulate",
]

# Loaded on first use, so that `import firstlight` and `--help` stay quick.
_MODULE_OF = {
    "Backtest": "backtesting.run",
    "Detector": "embedding.detector",
    "Result": "output.result",
    "backtest": "backtesting.run",
    "detect": "embedding.operator",
    "evaluate_perceptive": "perceptive.call",
    "features": "point_in_time.join",
    "replay": "jobs.replay",
    "simulate": "simulation.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)
