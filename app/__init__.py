"""Finds the users who keep picking winners before everyone else, and says what they are picking now."""

import importlib
from typing import TYPE_CHECKING, Any

from .state.errors import FirstlightError

if TYPE_CHECKING:
    from .replaying import replay
    from .result import Result
    from .simulation import simulate

# Loaded on first use, so that `import firstlight` and `--help` stay quick.
_MODULE_OF = {"Result": "result", "replay": "replaying", "simulate": "simulation"}

__all__ = ["FirstlightError", "Result", "replay", "simulate"]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)
