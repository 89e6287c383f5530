"""librdkafka's configuration, with its secrets kept out of everything that is shown."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from ...state.errors import FirstlightError, masked
from .settings import KafkaSettings

_log = logging.getLogger(__name__)
_Client = TypeVar("_Client", Consumer, Producer, AdminClient)

_PREFIX = "FIRSTLIGHT_KAFKA_"
# What Kubernetes sets for a service named firstlight-kafka, or firstlight-kafka-bootstrap and the like.
_SERVICE_LINK = re.compile(r"_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_[A-Z]+)?)?)$")
_SECRET = re.compile(r"password|secret|passphrase|token$|key\.pem|jaas|oauthbearer\.config")

# Progress is the state folder's to keep, and a lost offset must never be skipped in silence.
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",
    "enable.partition.eof": True,
}
_COMMON = {"client.id": "firstlight", "reconnect.backoff.max.ms": 2000, "socket.keepalive.enable": True}
CONSUMER_DEFAULTS = {
    "isolation.level": "read_committed",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 5,  # the default sleeps for a second whenever the local queue has filled
    "queued.max.messages.kbytes": 32 << 10,
}
_SMALL_FETCH_BYTES = 32 << 10  # a broker still sends one whole batch of records, however large
# With no time limit, librdkafka itself retries through an outage, in order and without repeats.
_PRODUCER_DEFAULTS = {"enable.idempotence": True, "message.timeout.ms": 0, "partitioner": "murmur2_random"}


class Clients:
    """Makes consumers, producers and admin clients from one set of settings."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._options = dict(_options(settings))
        self.brokers = self._options.get("bootstrap.servers")
        if not self.brokers:
            raise FirstlightError("name the Kafka brokers with --brokers HOST:PORT")
        for name in self._options.keys() & {*_FIXED, "group.id"}:
            advice = "use --group" if name == "group.id" else "leave it out"
            raise FirstlightError(f"firstlight sets the Kafka setting {name} itself; {advice}")
        _require_token_source(self._options)
        self._secrets = [value for name, value in self._options.items() if _SECRET.search(name)]
        self.timeout_s = settings.broker_timeout
        self.last_error: str | None = None
        """Why a connection last failed. A request that times out does not say."""

    def consumer(self, group: str = "firstlight", committed: bool = True, large_fetches: bool = True) -> Consumer:
        """Partitions are assigned by hand, so it never joins the group that librdkafka insists on naming."""
        # librdkafka wants message.max.bytes no larger than a fetch, though it limits only what is produced.
        fixed = _FIXED | {"group.id": group, "message.max.bytes": _SMALL_FETCH_BYTES}
        isolation = {} if committed else {"isolation.level": "read_uncommitted"}
        fetches = {} if large_fetches else {"fetch.max.bytes": _SMALL_FETCH_BYTES}
        return self._made(Consumer, CONSUMER_DEFAULTS | fetches, **fixed, **isolation)

    def producer(self, defaults: Mapping[str, Any]) -> Producer:
        return self._made(Producer, {**_PRODUCER_DEFAULTS, **defaults})

    def admin(self, may_create_topics: bool) -> AdminClient:
        return self._made(AdminClient, {"allow.auto.create.topics": may_create_topics})

    def masked(self, text: str) -> str:
        return masked(text, self._secrets)

    def _made(self, kind: type[_Client], defaults: Mapping[str, Any], **fixed: Any) -> _Client:
        config: dict[str, Any] = {**_COMMON, **defaults, **self._options, **fixed}
        config.update(error_cb=self._on_error, logger=_Relay(self))
        try:
            return kind(config)
        except KafkaException as error:
            problem = self.masked(error.args[0].str())
            origin = "".join(f" (from {variable})" for name, variable in _variables() if f'"{name}"' in problem)
            raise FirstlightError(f"Kafka settings: {problem}{origin}") from None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # which only sums up the others
            self.last_error = self.masked(error.str())


class _Relay:
    """librdkafka's own log, which repeats itself at every reconnection, shown only when debugging."""

    def __init__(self, clients: Clients) -> None:
        self._masked = clients.masked

    def log(self, _level: int, template: str, *values: object) -> None:
        _log.debug("librdkafka: %s", self._masked(template % values))


def _options(settings: KafkaSettings) -> Iterator[tuple[str, str]]:
    """Later ones win: the file, then the environment, then flags."""
    yield from _flattened(settings.kafka)
    yield from ((name, os.environ[variable]) for name, variable in _variables())
    for option in settings.kafka_option:
        name, equals, value = option.partition("=")
        if not equals:
            raise FirstlightError("--kafka-option must be NAME=VALUE, such as security.protocol=SSL")
        yield name.strip(), value
    if settings.brokers:
        yield "bootstrap.servers", settings.brokers


def _variables() -> Iterator[tuple[str, str]]:
    """The settings that the environment gives, each with its variable."""
    for variable in os.environ:
        if variable.startswith(_PREFIX) and variable != f"{_PREFIX}OPTION" and not _SERVICE_LINK.search(variable):
            yield variable.removeprefix(_PREFIX).lower().replace("_", ".").replace("..", "_"), variable


def _require_token_source(options: Mapping[str, str]) -> None:
    """Without one, librdkafka waits for the program to hand it a token, and never so much as connects."""
    said = {name: value.strip().lower() for name, value in options.items()}
    uses_sasl = said.get("security.protocol", "").startswith("sasl")
    unsigned = said.get("enable.sasl.oauthbearer.unsecure.jwt") in ("true", "t", "1")
    has_source = unsigned or said.get("sasl.oauthbearer.method") == "oidc"
    if uses_sasl and "oauthbearer" in (said.get("sasl.mechanism"), said.get("sasl.mechanisms")) and not has_source:
        raise FirstlightError(
            "Kafka settings: OAUTHBEARER needs a source of tokens; set sasl.oauthbearer.method=oidc, with "
            "sasl.oauthbearer.token.endpoint.url, sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret"
        )


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads `sasl.username = ...` without quotes as a table within the table."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, str(value).lower() if isinstance(value, bool) else str(value)
