"""What a restart cannot get from the stored events: a line of JSON, and then the learner as a pickle."""

import functools
import hashlib
import logging
import pickle
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
import orjson

from ...state.ids.texts import Texts
from ...state.links.events import Awards
from .learner import Learner
from .settings import PerceptiveSettings

_FORMAT = 1
_DEFINING = ("theta", "max_rating", "perceptive_share", "perceptive_model", "perceptive_features", "perceptive_sample")

log = logging.getLogger("firstlight")


class SavedLearner(NamedTuple):
    learner: Learner | None = None
    awards: Awards | None = None
    """Kept only while they come from a topic, whose records Kafka may delete."""


def dump(learner: Learner, awards: Awards, settings: PerceptiveSettings, seed: int) -> bytes:
    body = pickle.dumps(learner)
    header = {"format": _FORMAT, "model": _identity(body, settings, seed), "topic": settings.awards_topic}
    if settings.awards_topic is not None:
        header["awards"] = dict(zip(awards.item.to_list(), awards.time_ns.tolist(), strict=True))
    return orjson.dumps(header, option=orjson.OPT_SORT_KEYS) + b"\n" + body


def load(stored: bytes, settings: PerceptiveSettings, seed: int) -> SavedLearner:
    """A learner that is damaged, or was made by other code or for another question, is left out with a warning."""
    line, _, body = stored.partition(b"\n")
    awards = None
    try:
        header = orjson.loads(line)
        if header["format"] != _FORMAT:
            raise ValueError
        if settings.awards_topic is not None and header["topic"] == settings.awards_topic:
            awards = Awards(Texts.of(header["awards"]), np.array(list(header["awards"].values()), np.int64))
        differing = [name for name, value in _identity(body, settings, seed).items() if header["model"][name] != value]
        if not differing:
            return SavedLearner(pickle.loads(body), awards)
        reason = f"its {differing[0]} differs"
    except Exception:  # unpickling may raise anything
        reason = "it cannot be read"
    log.warning("the saved model of perceptive users will be rebuilt from the stored ratings, as %s", reason)
    return SavedLearner(None, awards)


def _identity(body: bytes, settings: PerceptiveSettings, seed: int) -> dict[str, Any]:
    own = {name: getattr(settings, name) for name in _DEFINING}
    return {"checksum": hashlib.sha256(body).hexdigest(), "river version": _river_version(), "seed": seed, **own}


@functools.cache
def _river_version() -> str:
    return metadata.version("river")
