"""The stored form of a learner: a line of JSON that says what it is, then a pickle."""

import hashlib
import logging
import pickle
from importlib.metadata import version
from typing import Any

import orjson

from .learner import Learner
from .settings import PerceptiveSettings

_FORMAT = 1
_DEFINING = ("theta", "max_rating", "perceptive_share", "perceptive_model", "perceptive_features", "perceptive_sample")

log = logging.getLogger("firstlight")


def dump(learner: Learner, settings: PerceptiveSettings, seed: int) -> bytes:
    body = pickle.dumps(learner)
    return orjson.dumps(_header(body, settings, seed)) + b"\n" + body


def load(saved: bytes, settings: PerceptiveSettings, seed: int) -> Learner | None:
    """None, with a warning, if it is damaged or was made by other code or for another question."""
    line, _, body = saved.partition(b"\n")
    try:
        found = orjson.loads(line)
        differing = [name for name, value in _header(body, settings, seed).items() if found.get(name) != value]
        if not differing:
            learner: Learner = pickle.loads(body)
            return learner
        reason = f"its {differing[0]} differs"
    except Exception:  # unpickling may raise anything
        reason = "it cannot be read"
    log.warning("the saved model of perceptive users will be rebuilt from the stored ratings, as %s", reason)
    return None


def _header(body: bytes, settings: PerceptiveSettings, seed: int) -> dict[str, Any]:
    return {
        "format": _FORMAT,
        "checksum": hashlib.sha256(body).hexdigest(),
        "river version": version("river"),
        "seed": seed,
        **{name: getattr(settings, name) for name in _DEFINING},
    }
