"""Where alerts and rejected records go."""

from typing import Annotated

from msgspec import Meta, Struct

from ...operators.units import unmistakable_duration_ns
from ...state.errors import FirstlightError

_TOPIC = {"metavar": "TOPIC"}
_URL = {"metavar": "URL"}
_CHAT_ADDRESSES = {"slack": "https://hooks.slack.com/services/", "discord": "https://discord.com/api/webhooks/"}
_SECRET = "Best set in the environment."


class SinkSettings(Struct, frozen=True, kw_only=True):
    """Alerts and rejects"""

    alerts_file: Annotated[
        str | None, Meta(description="Append alerts to this JSON Lines file.", extra={"metavar": "FILE"})
    ] = None
    alerts_topic: Annotated[str | None, Meta(description="Send alerts to this Kafka topic.", extra=_TOPIC)] = None
    webhook: Annotated[str | None, Meta(description="POST each alert to this URL.", extra=_URL)] = None
    webhook_token: Annotated[str | None, Meta(description=f"The webhook's bearer token. {_SECRET}")] = None
    webhook_retries: Annotated[
        int,
        Meta(
            ge=0,
            le=1000,
            description="Retries of an alert that keeps failing while others are taken, before it is set aside. "
            "An outage is always waited out.",
        ),
    ] = 10
    slack: Annotated[str | None, Meta(description=f"Post to this Slack incoming webhook. {_SECRET}", extra=_URL)] = None
    teams: Annotated[str | None, Meta(description=f"Post to this Teams workflow's webhook. {_SECRET}", extra=_URL)] = (
        None
    )
    discord: Annotated[str | None, Meta(description=f"Post to this Discord webhook. {_SECRET}", extra=_URL)] = None
    digest: Annotated[
        str | None,
        Meta(
            description="In place of alerts, send chats one message this often, such as 7d, with the picking-now list "
            "and the new discoverers.",
            extra={"metavar": "DURATION"},
        ),
    ] = None
    sink_timeout: Annotated[
        float,
        Meta(gt=0, description="Seconds that a sink may take nothing before --stop-at-end or resend fails."),
    ] = 60
    stdout: Annotated[bool | None, Meta(description="Print alerts. On unless they go somewhere else.")] = None
    rejects_topic: Annotated[
        str | None, Meta(description="Also send rejected records to this dead-letter topic.", extra=_TOPIC)
    ] = None

    def __post_init__(self) -> None:
        for name, url in ({"webhook": self.webhook} | self.chats).items():
            if url is not None and not url.startswith(("http://", "https://")):
                raise FirstlightError(f"--{name} must start with http:// or https://")
        for name, address in _CHAT_ADDRESSES.items():
            if (self.webhook or "").startswith(address):
                raise FirstlightError(f"that --webhook would refuse every alert as JSON; give it as --{name}")
        _ = self.digest_ns
        if self.webhook_token and not (self.webhook_token.isascii() and self.webhook_token.strip().isprintable()):
            raise FirstlightError("--webhook-token must be one line of ASCII")

    def __repr__(self) -> str:
        return "SinkSettings(...)"  # a webhook's URL is often its secret

    @property
    def chats(self) -> dict[str, str]:
        """The URL of each that is named."""
        urls = {"slack": self.slack, "teams": self.teams, "discord": self.discord}
        return {name: url for name, url in urls.items() if url is not None}

    @property
    def digest_ns(self) -> int | None:
        return None if self.digest is None else unmistakable_duration_ns(self.digest, "--digest")
