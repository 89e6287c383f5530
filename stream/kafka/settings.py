"""How to reach Kafka, and what to read from it."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from ...operators.units import date_ns
from ...state.errors import FirstlightError

_AcceptGaps = Annotated[bool, Meta(description="When Kafka has lost records that were not yet read, go on without.")]


class KafkaSettings(Struct, frozen=True, kw_only=True):
    """Kafka"""

    brokers: Annotated[
        str | None, Meta(description="Kafka brokers, separated by commas.", extra={"metavar": "HOST:PORT"})
    ] = None
    topic: Annotated[tuple[str, ...], Meta(description="A topic of events. May be repeated.")] = ()
    kafka_option: Annotated[
        tuple[str, ...],
        Meta(
            description="A librdkafka setting. May be repeated. Put secrets in the environment: "
            "FIRSTLIGHT_KAFKA_SASL_PASSWORD sets sasl.password.",
            extra={"metavar": "NAME=VALUE"},
        ),
    ] = ()
    kafka: dict[str, Any] = {}
    """librdkafka settings, as a table in the settings file."""
    broker_timeout: Annotated[
        float, Meta(gt=0, le=3600, description="Seconds to wait for an answer from the brokers.")
    ] = 15

    def __repr__(self) -> str:
        return f"KafkaSettings(brokers={self.brokers!r}, topic={self.topic!r}, ...)"  # the rest may be secret

    @property
    def topics(self) -> list[str]:
        if not self.topic:
            raise FirstlightError("name the topic of events with --topic")
        return sorted(set(self.topic))


class FollowSettings(Struct, frozen=True, kw_only=True):
    """Following a topic"""

    start: Annotated[
        str, Meta(description="Where to begin a topic that is new to the state folder: earliest, latest or a time.")
    ] = "earliest"
    group: Annotated[
        str, Meta(min_length=1, description="The consumer group that shows checkpointed offsets to lag tools.")
    ] = "firstlight"
    reread_from: Annotated[
        str | None,
        Meta(description="Read the topic again from this Kafka record time, once.", extra={"metavar": "TIME"}),
    ] = None
    accept_gaps: _AcceptGaps = False
    stall_after: Annotated[
        float, Meta(gt=0, description="Seconds without progress after which a lagging partition counts as stalled.")
    ] = 30

    def __post_init__(self) -> None:
        if self.start not in ("earliest", "latest"):
            date_ns(self.start, "--start, unless it is earliest or latest,")
        if self.reread_from is not None:
            date_ns(self.reread_from, "--reread-from")


class RangeSettings(Struct, frozen=True, kw_only=True):
    """A range of a topic"""

    topic_from: Annotated[
        str | None, Meta(description="Read the topic from this Kafka record time.", extra={"metavar": "TIME"})
    ] = None
    topic_to: Annotated[
        str | None,
        Meta(description="Read the topic up to this Kafka record time, not to its end.", extra={"metavar": "TIME"}),
    ] = None
    accept_gaps: _AcceptGaps = False


class PublishSettings(Struct, frozen=True, kw_only=True):
    """Publishing"""

    rate: Annotated[
        Annotated[float, Meta(ge=0.001, le=1e9)] | None,
        Meta(description="Events a second, if not as fast as possible."),
    ] = None
    sort: Annotated[bool, Meta(description="Send in time order, which reads the whole log first.")] = True
