"""Where a live case runs: a broker, and hosts for clusters of any size, on loopback or in network namespaces."""

import ctypes
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from .clusters import Hosts, can_make_namespaces, in_namespaces, on_loopback

_MOST_HOSTS = 4


class Network(NamedTuple):
    name: str
    broker_host: str
    hosts: Callable[[int], Hosts]


LOOPBACK = Network("on loopback", "127.0.0.1", on_loopback)


def networks() -> Iterator[Network]:
    """Loopback, and then namespaces if they can be made. Each lasts until the next is asked for."""
    yield LOOPBACK
    if can_make_namespaces():
        with _namespaces() as network:
            yield network


@contextmanager
def _namespaces() -> Iterator[Network]:
    """The calling thread moves into a namespace too, with the broker and the producers that it starts."""
    with in_namespaces(_MOST_HOSTS + 1) as (prefixes, (flag, addresses, *trust)):
        peers, own = addresses.split(","), prefixes[-1][-1]
        subprocess.run(["ip", "-n", own, "link", "set", "lo", "up"], check=True)
        with Path("/proc/self/ns/net").open() as outside, Path("/run/netns", own).open() as inside:
            _enter(inside)
            try:
                yield Network(
                    "in namespaces",
                    peers[-1].partition(":")[0],
                    lambda count: Hosts(prefixes[:count], [flag, ",".join(peers[:count]), *trust]),
                )
            finally:
                _enter(outside)


def _enter(namespace: IO[str]) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):  # os.setns needs Python 3.12
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")
