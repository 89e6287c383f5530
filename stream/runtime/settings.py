"""The settings of the dataflow itself."""

import ipaddress
from typing import Annotated

from msgspec import Meta, Struct

from ...operators.units import duration_ns
from ...state.errors import FirstlightError

DEFAULT_TICKS = 100


def is_loopback(host: str) -> bool:
    """By spelling alone: no name is looked up."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class WorkerSettings(Struct, frozen=True, kw_only=True):
    """Workers"""

    workers: Annotated[
        int, Meta(ge=1, le=256, description="Worker threads in each process, each with a share of the state.")
    ] = 1
    addresses: Annotated[
        str | None,
        Meta(description="Where each process of a cluster listens, in order.", extra={"metavar": "HOST:PORT,..."}),
    ] = None
    process_id: Annotated[
        int, Meta(ge=0, description="This process's place in --addresses, from 0. Process 0 reads and writes.")
    ] = 0
    trusted_network: Annotated[
        bool, Meta(description="Allow addresses off loopback. Whoever can reach one can run code in the engine.")
    ] = False

    def __post_init__(self) -> None:
        if self.process_id >= self.processes:
            raise FirstlightError("--process-id counts from 0 among --addresses, which has too few")
        if len(set(self.peers)) < len(self.peers):
            raise FirstlightError("--addresses must give each process an address of its own")
        for peer in self.peers:
            host, _, port = peer.rpartition(":")
            if not (host and port.isdecimal() and 0 < int(port) < 65536):
                raise FirstlightError(f"--addresses takes HOST:PORT, not {peer!r}")
            if not (self.trusted_network or is_loopback(host)):
                raise FirstlightError(
                    f"{peer} is not on loopback, and a cluster has no authentication;"
                    " add --trusted-network if only trusted machines can reach it"
                )

    @property
    def peers(self) -> list[str]:
        return [address.strip() for address in self.addresses.split(",")] if self.addresses else []

    @property
    def processes(self) -> int:
        return max(len(self.peers), 1)

    @property
    def shards(self) -> int:
        return self.workers * self.processes


class TickSettings(Struct, frozen=True, kw_only=True):
    """When a replay scores"""

    ticks: Annotated[
        Annotated[int, Meta(ge=1, le=1_000_000)] | None,
        Meta(description=f"Score after this many equal shares of the events: {DEFAULT_TICKS}."),
    ] = None
    every: Annotated[
        str | None,
        Meta(description="Score at this interval of event time instead, such as 1d.", extra={"metavar": "DURATION"}),
    ] = None

    def __post_init__(self) -> None:
        if self.every_ns and self.ticks:
            raise FirstlightError("give --ticks or --every, not both")

    @property
    def every_ns(self) -> int | None:
        return None if self.every is None else duration_ns(self.every, "--every")
