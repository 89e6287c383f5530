"""How a side branch's model is stored: named parts of plain data in MessagePack, each with a checksum.

Loading builds only the structs that the caller names, so a stored model cannot run code.
"""

import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct, msgpack

_Part = TypeVar("_Part", bound=Struct)

log = logging.getLogger("firstlight")


class _Stored(Struct):
    format: Literal[2]
    parts: dict[str, tuple[int, bytes]]


def dump(**parts: Struct) -> bytes:
    encoded = {name: msgpack.encode(part) for name, part in parts.items()}
    return msgpack.encode(_Stored(2, {name: (zlib.crc32(body), body) for name, body in encoded.items()}))


def load(stored: bytes, name: str, kind: type[_Part]) -> _Part:
    """Raises `ValueError` if the part is missing, damaged or of another format."""
    checksum, body = msgpack.decode(stored, type=_Stored).parts.get(name, (None, b""))
    if checksum != zlib.crc32(body):
        raise ValueError("it is damaged")
    return msgpack.decode(body, type=kind)


def require_same(saved: Struct, wanted: Struct) -> None:
    """Raises `ValueError` unless a model was learning the question that is asked now."""
    for name, value in msgspec.structs.asdict(wanted).items():
        if getattr(saved, name) != value:
            raise ValueError(f"it was made with other settings ({name})")


@contextmanager
def or_learned_again(model: str) -> Iterator[None]:
    """Turns the `ValueError` of a model that cannot be used into a warning."""
    try:
        yield
    except ValueError as error:
        log.warning("the saved model of %s will be rebuilt from the stored events: %s", model, error)
