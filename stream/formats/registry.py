"""Values in Confluent's wire format: a zero byte, a schema's id in four bytes, and Avro, Protobuf or JSON."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from ...state.errors import FirstlightError
from . import limits
from .batch import Faults
from .protobuf import protobuf_decoder
from .settings import RecordSettings

_HEADER_BYTES = 5
_NO_SUCH_SCHEMA = 40403
# The caller retries, and must stay responsive meanwhile.
_CLIENT_DEFAULTS = {"timeout": 5, "max.retries": 0}

Decode = Callable[[bytes], Any]


class Registry:
    def __init__(self, settings: RecordSettings, unavailable: type[FirstlightError]) -> None:
        options: dict[str, Any] = {**_CLIENT_DEFAULTS, **(settings.registry_options or {})}
        if settings.registry_auth:
            options["basic.auth.user.info"] = settings.registry_auth
        try:
            self._client = SchemaRegistryClient({**options, "url": settings.schema_registry})
        except (ValueError, TypeError, OSError) as error:
            raise FirstlightError(f"the schema registry's settings: {settings.masked(str(error))}") from None
        self._settings, self._unavailable = settings, unavailable
        self._decoders: dict[bytes, Decode | None] = {}

    def unwrap(self, values: list[bytes], faults: Faults) -> list[Any]:
        """Each value as JSON text or a dictionary. Values with no header are taken for plain JSON."""
        # An id that was unknown is asked for again: it may have been registered since.
        self._decoders = {header: decode for header, decode in self._decoders.items() if decode}
        records: list[Any] = list(values)
        for row, value in enumerate(values):
            if len(value) < _HEADER_BYTES or value[0]:
                continue
            header, records[row] = value[:_HEADER_BYTES], b""
            if len(value) > limits.RECORD_BYTES:
                faults.add([row], limits.TOO_LONG)
                continue
            if header not in self._decoders:
                self._decoders[header] = self._decoder(int.from_bytes(header))
            if (decode := self._decoders[header]) is None:
                faults.add([row], "the registry does not know the value's schema id")
                continue
            try:
                records[row] = decode(value[_HEADER_BYTES:])
            except Exception:  # on damaged bytes the decoders raise nearly anything
                faults.add([row], "the value does not fit its schema")
        return records

    def _decoder(self, schema_id: int) -> Decode | None:
        if schema_id >= 2**31:
            return None
        schema = self._fetch(self._client.get_schema, schema_id)
        if schema is None:
            return None
        if schema.schema_type == "JSON":
            return bytes
        form = "serialized" if schema.schema_type == "PROTOBUF" else None
        if form:
            self._client.clear_caches()  # which would give the text of the .proto file again, not its descriptor
            schema = self._fetch(self._client.get_schema, schema_id, None, form)
        references = list(self._references(schema, form))
        try:
            if form:
                return protobuf_decoder([*references, (f"schema-{schema_id}.proto", schema.schema_str)])
            return _avro_decoder([*dict(references).values(), schema.schema_str])
        except Exception as error:
            raise FirstlightError(f"cannot use schema {schema_id} from the registry: {error}") from None

    def _references(self, schema: Schema, form: str | None) -> Iterator[tuple[str, str]]:
        """The name and text of each schema that this one needs, those it depends on first."""
        for reference in schema.references or ():
            found = self._fetch(self._client.get_version, reference.subject, reference.version, True, form)
            if found is not None:
                yield from self._references(found.schema, form)
                yield str(reference.name), found.schema.schema_str

    def _fetch(self, request: Callable[..., Any], *arguments: Any) -> Any:
        """None if there is no such schema."""
        try:
            return request(*arguments)
        except SchemaRegistryError as error:
            if error.error_code == _NO_SUCH_SCHEMA:
                return None
            if error.http_status_code in (401, 403):
                raise FirstlightError("the schema registry refused the login; see --registry-auth") from None
            if error.http_status_code < 500 and error.http_status_code not in (408, 429):
                raise FirstlightError(
                    f"the schema registry answered HTTP {error.http_status_code}; is its URL right?"
                ) from None
            cause = f"HTTP {error.http_status_code}"
        except Exception as error:  # whatever the client's HTTP library raises
            cause = self._settings.masked(str(error)) or type(error).__name__
        raise self._unavailable(f"the schema registry is not answering ({cause})")


def _avro_decoder(schemas: list[str]) -> Decode:
    named: dict[str, Any] = {}
    parsed = [fastavro.parse_schema(json.loads(text), named) for text in schemas][-1]

    def decode(payload: bytes) -> dict[str, Any]:
        record = fastavro.schemaless_reader(io.BytesIO(payload), parsed)
        if not isinstance(record, dict):
            raise ValueError("not a record")
        return record

    return decode
