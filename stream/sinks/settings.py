"""Where alerts and rejected records go."""

from typing import Annotated

from msgspec import Meta, Struct

from ...state.errors import FirstlightError

_TOPIC = {"metavar": "TOPIC"}


class SinkSettings(Struct, frozen=True, kw_only=True):
    """Alerts and rejects"""

    alerts_file: Annotated[
        str | None, Meta(description="Append alerts to this JSON Lines file.", extra={"metavar": "FILE"})
    ] = None
    alerts_topic: Annotated[str | None, Meta(description="Send alerts to this Kafka topic.", extra=_TOPIC)] = None
    webhook: Annotated[str | None, Meta(description="POST each alert to this URL.", extra={"metavar": "URL"})] = None
    webhook_token: Annotated[
        str | None, Meta(description="The webhook's bearer token. Best set in the environment.")
    ] = None
    webhook_retries: Annotated[
        int,
        Meta(
            ge=0,
            le=1000,
            description="Retries of an alert that keeps failing while others are taken, before it is set aside. "
            "An outage is always waited out.",
        ),
    ] = 10
    sink_timeout: Annotated[
        float,
        Meta(gt=0, description="Seconds that a sink may take nothing before --stop-at-end or resend fails."),
    ] = 60
    stdout: Annotated[bool | None, Meta(description="Print alerts. On unless they go somewhere else.")] = None
    rejects_topic: Annotated[
        str | None, Meta(description="Also send rejected records to this dead-letter topic.", extra=_TOPIC)
    ] = None

    def __post_init__(self) -> None:
        if self.webhook is not None and not self.webhook.startswith(("http://", "https://")):
            raise FirstlightError("--webhook must start with http:// or https://")
        if self.webhook_token and not (self.webhook_token.isascii() and self.webhook_token.strip().isprintable()):
            raise FirstlightError("--webhook-token must be one line of ASCII")

    def __repr__(self) -> str:
        return "SinkSettings(...)"  # a webhook's URL is often its secret
