"""Where awards come from: a file, a Kafka topic, or both."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...operators.perceptive.settings import PerceptiveSettings
from ...state.errors import FirstlightError
from ...state.links.events import Awards
from ..formats.awards import read_awards
from ..formats.settings import ReadSettings
from ..kafka.settings import KafkaSettings

if TYPE_CHECKING:
    from .topic import AwardTopic


class AwardSource:
    """The first poll gives every award that existed at the start, so that a restart never sees only some."""

    def __init__(self, known: list[Awards], topic: AwardTopic | None) -> None:
        self._unsent, self._topic = known, topic

    def poll(self) -> Awards | None:
        """The awards not given before, if any. Never waits."""
        parts, self._unsent = self._unsent, []
        if self._topic:
            parts += self._topic.poll()
        return Awards.join(parts)

    def close(self) -> None:
        if self._topic:
            self._topic.close()


def awards_source(
    settings: PerceptiveSettings, reading: ReadSettings, kafka: KafkaSettings | None = None, *, follow: bool = False
) -> AwardSource:
    """Reads the file and the topic to their ends. With `follow`, later records of the topic are polled for too."""
    known = [] if settings.awards is None else [read_awards(settings.awards, reading)]
    if settings.awards_topic is None:
        return AwardSource(known, None)
    if kafka is None:
        raise FirstlightError("--awards-topic needs --brokers; here, give the awards as a file with --awards")
    from .topic import AwardTopic  # only now, as it loads librdkafka

    topic = AwardTopic(settings.awards_topic, kafka, reading)
    known += topic.read_to_end()
    if follow:
        topic.follow()
    return AwardSource(known, topic)
