"""What a checkpoint holds of perceptive users: only what a restart cannot get from the stored events."""

from contextlib import suppress

import msgspec
import numpy as np
from msgspec import Struct

from ...state.ids.texts import Texts
from ...state.links.events import Awards
from ..branches import saving
from .learner import Learner, LearnerState
from .settings import ModelName, PerceptiveSettings

_FORMAT_1 = b'{"'  # a line of JSON with the awards, and then a pickle


class _Question(Struct):
    """What the learner was learning. Its answers are no use for another question."""

    theta: float
    max_rating: float
    perceptive_share: float
    perceptive_model: ModelName
    perceptive_sample: int
    seed: int
    features: tuple[str, ...]


class _SavedLearner(Struct):
    question: _Question
    state: LearnerState


class _SavedAwards(Struct):
    """Kept only while they come from a topic, whose records Kafka may delete."""

    topic: str | None
    awards: dict[str, int] = {}


def encode(learner: Learner, awards: Awards, settings: PerceptiveSettings, seed: int) -> bytes:
    topic = settings.awards_topic
    dates_ns = {} if topic is None else dict(sorted(zip(awards.item.to_list(), awards.time_ns.tolist(), strict=True)))
    question = _question(learner, settings, seed)
    return saving.dump(awards=_SavedAwards(topic, dates_ns), learner=_SavedLearner(question, learner.state()))


def restore_learner(stored: bytes, learner: Learner, settings: PerceptiveSettings, seed: int) -> None:
    """Leaves the learner as it is, with a warning, if the saved one cannot be used."""
    with saving.or_learned_again("perceptive users"):
        if stored.startswith(_FORMAT_1):
            raise ValueError("it is a pickle, which is never opened")
        saved = saving.load(stored, "learner", _SavedLearner)
        saving.require_same(saved.question, _question(learner, settings, seed))
        learner.restore(saved.state)


def awards_in(stored: bytes, topic: str | None) -> Awards | None:
    """Those that were read from this topic."""
    with suppress(ValueError):  # the topic still has whatever Kafka has not deleted
        if stored.startswith(_FORMAT_1):
            saved = msgspec.json.decode(stored.partition(b"\n")[0], type=_SavedAwards)
        else:
            saved = saving.load(stored, "awards", _SavedAwards)
        if saved.awards and saved.topic == topic:
            return Awards(Texts.of(saved.awards), np.array(list(saved.awards.values()), np.int64))
    return None


def _question(learner: Learner, settings: PerceptiveSettings, seed: int) -> _Question:
    return _Question(
        theta=settings.theta,
        max_rating=settings.max_rating,
        perceptive_share=settings.perceptive_share,
        perceptive_model=settings.perceptive_model,
        perceptive_sample=settings.perceptive_sample,
        seed=seed,
        features=learner.feature_names,
    )
