"""Imports river's linear models without the half second that goes on `scipy.stats`."""

import importlib.util
import sys
import threading

_importing = threading.Lock()


def load_linear_models() -> None:
    """Call before importing `river.linear_model`. One model there, which we never use, imports `river.proba`."""
    with _importing:
        import river

        if "river.proba" not in sys.modules:
            spec = importlib.util.find_spec("river.proba")
            assert spec and spec.loader
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[spec.name] = river.proba = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(river.proba)
        import river.linear_model
