"""Values in Confluent's wire format: a zero byte, a schema's id in four bytes, and Avro, Protobuf or JSON."""

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import fastavro
import orjson
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from ...state.errors import FirstlightError
from . import limits
from .batch import Faults
from .ids import spelled
from .protobuf import protobuf_decoder
from .settings import RecordSettings

_HEADER_BYTES = 5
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

    def unwrap(self, values: list[bytes], faults: Faults) -> list[bytes]:
        """Each value as JSON. Values with no header are taken for plain JSON."""
        # An id that was unknown is asked for again: it may have been registered since.
        self._decoders = {header: decode for header, decode in self._decoders.items() if decode}
        records = list(values)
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
                faults.add([row], "the registry does not know the value's schema id; is its URL right?")
                continue
            try:
                record = decode(value[_HEADER_BYTES:])
                records[row] = record if isinstance(record, bytes) else orjson.dumps(record, spelled)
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
            if re.search(r"[\s;]", schema.schema_str):
                raise FirstlightError(
                    "the schema registry ignores format=serialized, without which Protobuf values cannot be read"
                )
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
            if error.http_status_code == 404:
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
    parsed = [fastavro.parse_schema(json.loads(text, object_hook=_forgiving), named) for text in schemas][-1]
    if not isinstance(parsed, list):
        return lambda payload: fastavro.schemaless_reader(io.BytesIO(payload), parsed)
    # A union holds several types of event, and each value starts with the number of its own.
    names = [each.get("name", "null") if isinstance(each, dict) else each for each in parsed]
    holders = [{"type": "record", "name": "_", "fields": [{"name": "event", "type": name}]} for name in names]
    readers = [fastavro.parse_schema(holder, dict(named)) for holder in holders]

    def decode(payload: bytes) -> dict[str, Any]:
        place: Any = fastavro.schemaless_reader(stream := io.BytesIO(payload), "long")
        holder: Any = fastavro.schemaless_reader(stream, readers[place])
        return {**holder["event"], "@schema": {"type": names[place].rpartition(".")[2]}}

    return decode


def _forgiving(node: dict[str, Any]) -> dict[str, Any]:
    """Makes a value that does not fit its logical type null, since its field may well be one that is not used."""
    readers = fastavro.read.LOGICAL_READERS
    if strict := readers.get(name := f"{node.get('type')}-{node.get('logicalType')}"):
        readers.setdefault(f"{name}-or-null", partial(_or_null, strict))
        node["logicalType"] += "-or-null"
    return node


def _or_null(read: Callable[..., Any], *arguments: Any) -> Any:
    with suppress(ValueError, ArithmeticError):
        return read(*arguments)
    return None
