"""Protobuf messages as dictionaries, from the registry's descriptors alone."""

import base64
import importlib
import io
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_TIMESTAMP = "google.protobuf.Timestamp"
_WRAPPERS = "google/protobuf/wrappers.proto"
_BUILT_IN = {"google/": "google.", "confluent/": "confluent_kafka.schema_registry.confluent."}


def protobuf_decoder(files: list[tuple[str, str]]) -> Callable[[bytes], dict[str, Any]]:
    """`files` are names and base64 descriptors, each after those it imports. Values are of a message in the last."""
    pool = descriptor_pool.DescriptorPool()
    for name, text in files:
        file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(text))
        file.name = name
        _add_built_ins(pool, set(file.dependency) - dict(files).keys())
        pool.Add(file)

    @cache
    def class_at(indexes: tuple[int, ...]) -> Any:
        messages, name = file.message_type, file.package
        for index in indexes:
            messages, name = messages[index].nested_type, f"{name}.{messages[index].name}"
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(name.lstrip(".")))

    def decode(payload: bytes) -> dict[str, Any]:
        # The payload starts with the path to its message type within the file; a single zero is the first.
        indexes, body = _indexes(payload) if payload[0] else ((0,), payload[1:])
        return _as_dict(class_at(indexes).FromString(body))

    return decode


def _indexes(payload: bytes) -> tuple[tuple[int, ...], bytes]:
    header = SchemaId("PROTOBUF")
    body = header.from_bytes(io.BytesIO(b"\0\0\0\0\0" + payload)).read()
    return tuple(header.message_indexes or ()), body


def _add_built_ins(pool: Any, names: set[str]) -> None:
    """The registry does not store Google's and Confluent's own files, which come with their libraries."""
    for name in names:
        for folder, package in _BUILT_IN.items():
            if name.startswith(folder):
                module = package + name.removeprefix(folder).removesuffix(".proto").replace("/", ".") + "_pb2"
                file = importlib.import_module(module).DESCRIPTOR
                _add_built_ins(pool, {imported.name for imported in file.dependencies})
                pool.AddSerializedFile(file.serialized_pb)


def _as_dict(message: Any) -> dict[str, Any]:
    """Unlike Protobuf's JSON form, keeps the fields that hold their default, such as user 0."""
    return {field.name: _field(message, field) for field in message.DESCRIPTOR.fields}


def _field(message: Any, field: Any) -> Any:
    value = getattr(message, field.name)
    if hasattr(value, "items") and field.is_repeated:  # a map
        return {str(key): _value(each, field.message_type.fields_by_name["value"]) for key, each in value.items()}
    if field.is_repeated:
        return [_value(each, field) for each in value]
    return None if field.has_presence and not message.HasField(field.name) else _value(value, field)


def _value(value: Any, field: Any) -> Any:
    if field.enum_type:
        named = field.enum_type.values_by_number.get(value)
        return named.name if named else value
    if field.message_type is None:
        return value
    if field.message_type.full_name == _TIMESTAMP:
        with suppress(ValueError):  # out of range, perhaps in a field that is not used
            return value.ToJsonString()
        return None
    return value.value if field.message_type.file.name == _WRAPPERS else _as_dict(value)
