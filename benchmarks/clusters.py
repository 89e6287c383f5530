"""The processes of a cluster on one machine: on loopback, or each in a network namespace of its own."""

import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from scripts.kafka import free_port

from .harness import FIRSTLIGHT, Timing, wait_for


class Hosts(NamedTuple):
    prefixes: list[list[str]]
    """For each process, what its command starts with."""
    flags: list[str]


def on_loopback(count: int) -> Hosts:
    return Hosts([[]] * count, ["--addresses", ",".join(f"127.0.0.1:{free_port()}" for _ in range(count))])


def can_make_namespaces() -> bool:
    return not os.geteuid() and shutil.which("ip") is not None


@contextmanager
def in_namespaces(count: int) -> Iterator[Hosts]:
    """They are joined to each other, by a bridge in one more namespace, and to nothing else."""
    switch, *names = (f"firstlight-{uuid.uuid4().hex[:8]}" for _ in range(count + 1))
    with ExitStack() as stack:
        for name in switch, *names:
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
        steps = [f"-n {switch} link add name hub up type bridge"]
        for host, name in enumerate(names, start=1):
            steps += [
                f"link add wire netns {name} type veth peer name port{host} netns {switch}",
                f"-n {switch} link set port{host} master hub up",
                f"-n {name} address add 10.77.0.{host}/24 dev wire",
                f"-n {name} link set wire up",
            ]
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        addresses = ",".join(f"10.77.0.{host + 1}:2101" for host in range(count))
        yield Hosts([["ip", "netns", "exec", name] for name in names], ["--addresses", addresses, "--trusted-network"])


def run_on(hosts: Hosts, arguments: Sequence[object]) -> list[Timing]:
    """Runs the command with these arguments as a cluster, and times each process."""
    command, started = [FIRSTLIGHT, *map(str, arguments), *hosts.flags, "--process-id"], time.perf_counter()
    processes = [
        subprocess.Popen([*prefix, *command, str(number)], stdout=subprocess.DEVNULL)
        for number, prefix in enumerate(hosts.prefixes)
    ]
    timings = []
    with ExitStack() as stack:
        for process in processes:
            stack.callback(process.kill)  # the others would wait for ever for one that failed to start
        for process in processes:
            timings.append(wait_for(process, started))
            if process.returncode:
                raise RuntimeError("the cluster failed")
    return timings
