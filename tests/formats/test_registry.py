"""Values from Confluent's own serializers, decoded through its client against a small local registry."""

import io
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2
from hypothesis import given
from hypothesis import strategies as st

from firstlight.state.errors import FirstlightError
from firstlight.stream.formats.records import RecordDecoder, RegistryUnavailableError
from firstlight.stream.formats.settings import ReadSettings, RecordSettings
from tests.formats.support import NOW_NS, SECOND, T, triples
from tests.formats.test_changes import CHANGES, EVENTS

BIG = 228930314431312345
CONTEXT = SerializationContext("events", MessageField.VALUE)
NAMING = {"subject.name.strategy.type": "TOPIC"}

PRODUCT = {"type": "record", "name": "shop.Product", "fields": [{"name": "id", "type": "string"}]}
AVRO = {
    "type": "record",
    "name": "shop.Event",
    "fields": [
        {"name": "user_id", "type": ["null", "long"]},
        {"name": "product", "type": "shop.Product"},
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
PROTO_FILES = [
    """name: "product.proto" package: "shop" syntax: "proto3"
    message_type { name: "Product" field { name: "id" number: 1 type: TYPE_STRING } }""",
    """name: "event.proto" package: "shop" syntax: "proto3"
    dependency: ["product.proto", "google/protobuf/timestamp.proto"]
    message_type { name: "Other" }
    message_type { name: "Event"
        field { name: "user_id" number: 1 type: TYPE_INT64 }
        field { name: "product" number: 2 type: TYPE_MESSAGE type_name: ".shop.Product" }
        field { name: "ts" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" } }""",
]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        self.server.schemas.append(schema | {"subject": subject, "version": 1, "id": len(self.server.schemas) + 1})
        self.answer(200, self.server.schemas[-1])

    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        path = unquote(urlsplit(self.path).path)
        if self.server.failure:
            return self.answer(self.server.failure, {"error_code": self.server.failure, "message": "no"})
        for schema in self.server.schemas:
            if path in (f"/schemas/ids/{schema['id']}", f"/subjects/{schema['subject']}/versions/1"):
                as_source = schema.get("schemaType") == "PROTOBUF" and not (
                    self.server.serializes and "format=serialized" in self.path
                )
                return self.answer(200, schema | {"schema": 'syntax = "proto3";'} if as_source else schema)
        return self.answer(404, {"error_code": 40403, "message": "Schema not found"})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.schemas, server.logins, server.failure = [], [], None
        server.serializes = True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def avro(client):
    client.register_schema("product", Schema(json.dumps(PRODUCT), "AVRO"))
    schema = Schema(json.dumps(AVRO), "AVRO", [SchemaReference("shop.Product", "product", 1)])
    serialize = AvroSerializer(client, schema, conf=NAMING)
    moment = datetime.fromtimestamp(T + 0.5, UTC)
    return lambda user: serialize({"user_id": user, "product": {"id": "007"}, "ts": moment}, CONTEXT)


def json_schema(client):
    serialize = JSONSerializer('{"type": "object", "title": "Event"}', client, conf=NAMING)
    return lambda user: serialize({"user_id": user, "product": {"id": "007"}, "ts": T + 0.5}, CONTEXT)


def protobuf(client):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in PROTO_FILES:
        pool.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))
    event = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Event"))
    serialize = ProtobufSerializer(event, client, conf=NAMING)
    moment = {"seconds": T, "nanos": SECOND // 2}
    return lambda user: serialize(event(user_id=user, product={"id": "007"}, ts=moment), CONTEXT)


@pytest.fixture(params=[avro, json_schema, protobuf])
def encode(request, registry):
    return request.param(SchemaRegistryClient({"url": registry.url}))


def decoder(url, query=None, **settings):
    return RecordDecoder(ReadSettings(query=query), RecordSettings(schema_registry=url, **settings), ratings=False)


def test_values_decode_beside_plain_json_and_bad_ones(registry, encode):
    plain = json.dumps({"user_id": "42", "product": {"id": "007"}, "ts": T + 0.5}).encode()
    values = [encode(BIG), encode(0), encode(1)[:-3], b"\0\0\0\0\x63x", b"\0", plain]
    decoded = decoder(registry.url).decode(values, NOW_NS)
    assert triples(decoded.events) == [(user, "007", T * SECOND + SECOND // 2) for user in (str(BIG), "0", "42")]
    assert [row for row, _ in decoded.rejects] == [2, 3, 4]
    assert "schema id" in decoded.rejects[1][1]


def test_damaged_values_never_raise(registry, encode):
    decoding, good = decoder(registry.url), encode(BIG)
    decoding.decode([good], NOW_NS)

    @given(place=st.integers(5, len(good)), removed=st.integers(0, 4), added=st.binary(max_size=12))
    def check(place, removed, added):
        decoded = decoding.decode([good[:place] + added + good[place + removed :], good], NOW_NS)
        assert len(decoded.events) + len(decoded.rejects) == 2
        assert decoded.rows[-1] == 1

    check()


def test_a_registry_that_is_down_means_try_later(registry, encode):
    decoding, values = decoder(registry.url), [encode(1)]
    registry.failure = 503
    with pytest.raises(RegistryUnavailableError):
        decoding.decode(values, NOW_NS)
    registry.failure = None
    assert len(decoding.decode(values, NOW_NS).events) == 1
    registry.failure = 503
    assert len(decoding.decode(values, NOW_NS).events) == 1


@pytest.mark.parametrize(("status", "message"), [(401, "--registry-auth"), (400, "URL")])
def test_a_wrong_login_or_address_stops_the_run_and_shows_no_secret(registry, status, message):
    registry.failure = status
    with pytest.raises(FirstlightError, match=message) as raised:
        decoder(registry.url, registry_auth="ann:hunter2").decode([b"\0\0\0\0\1x"], NOW_NS)
    assert not isinstance(raised.value, RegistryUnavailableError)
    assert registry.logins == ["Basic YW5uOmh1bnRlcjI="]
    assert "hunter2" not in f"{raised.value} {RecordSettings(schema_registry=registry.url, registry_auth='a:hunter2')}"


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def avro_values(registry, schema, records, written_as=None, references=()):
    client = SchemaRegistryClient({"url": registry.url})
    for each in references:
        client.register_schema(each["name"], Schema(json.dumps(each), "AVRO"))
    needed = [SchemaReference(each["name"], each["name"], 1) for each in references]
    header = b"\0" + client.register_schema("events", Schema(json.dumps(schema), "AVRO", needed)).to_bytes(4)
    for each in records:
        fastavro.schemaless_writer(body := io.BytesIO(), written_as or schema, each)
        yield header + body.getvalue()


def test_a_union_of_references_holds_several_event_types(registry):
    kinds = [record(f"shop.{name}", user="string", item="string", ts="long") for name in ("Like", "Unlike")]
    names = [kind["name"] for kind in kinds]
    records = [(name, {"user": "a", "item": "x", "ts": T}) for name in names]
    decoded = decoder(registry.url).decode([*avro_values(registry, names, records, kinds, kinds)], NOW_NS)
    assert (triples(decoded.events), decoded.events.removed.tolist()) == ([("a", "x", T * SECOND)] * 2, [False, True])


def test_a_bad_value_matters_only_in_a_field_that_is_used(registry):
    moment, plain = {"type": "long", "logicalType": "timestamp-micros"}, {"user": "string", "item": "bytes"}
    schema = record("Event", **plain, ts=moment, expiry=moment, trace={"type": "string", "logicalType": "uuid"})
    records = [{"user": "a", "item": b"\xff", "ts": ts, "expiry": 2**63 - 1, "trace": ""} for ts in (T * 10**6, 2**62)]
    values = avro_values(registry, schema, records, record("Event", **plain, ts="long", expiry="long", trace="string"))
    decoded = decoder(registry.url).decode([*values], NOW_NS)
    assert (triples(decoded.events), decoded.rejects) == ([("a", "ff", T * SECOND)], [(1, "no time")])


def test_debeziums_envelope_in_avro(registry):
    row = record("Value", user_id="int", item_id="int", created_at="long")
    source = record("Source", ts_ms="long")
    schema = record("Envelope", before=["null", row], after=["null", "Value"], source=source, op="string", ts_ms="long")
    events = decoder(registry.url).decode([*avro_values(registry, schema, CHANGES)], NOW_NS).events
    assert [(*event, removed) for event, removed in zip(triples(events), events.removals(), strict=True)] == EVENTS


def test_a_query_sees_the_decoded_values(registry, encode):
    query = "SELECT user_id, 'sku-' || product.id AS item, ts FROM events"
    assert decoder(registry.url, query).decode([encode(1)], NOW_NS).events.item.to_list() == ["sku-007"]


def test_any_404_for_a_schema_id_is_one_reject(registry):
    registry.failure = 404
    decoded = decoder(registry.url).decode([b"\0\0\0\0\1x", b'{"user": 1, "item": 2, "ts": %d}' % T], NOW_NS)
    assert (len(decoded.events), [row for row, _ in decoded.rejects]) == (1, [0])


def test_other_registries_are_named(registry):
    registry.serializes = False
    with pytest.raises(FirstlightError, match="format=serialized"):
        decoder(registry.url).decode([protobuf(SchemaRegistryClient({"url": registry.url}))(1)], NOW_NS)
    for url in (registry.url, None):
        assert "AWS Glue" in decoder(url).decode([b"\3\0" + bytes(16) + b"body"], NOW_NS).rejects[0][1]
