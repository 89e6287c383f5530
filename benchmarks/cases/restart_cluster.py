"""How evenly the processes of a live run share a restart with 100 million links stored. It goes by CPU time."""

from collections.abc import Iterator

from scripts.kafka import Broker

from ..harness import Bench, Figure
from ..live_network import LOOPBACK, networks
from ..live_rig import hand_over_shares, until_live
from .live_cluster import figures_of
from .restart import large_log


def run(bench: Bench) -> Iterator[Figure]:
    state, figures, size_before = bench.scratch / "state", set(), 1
    bench.replay(large_log(bench), "--state", state, repeats=1)
    runs = {}
    for network in networks():
        with Broker(bench.scratch / "broker", host=network.broker_host) as broker:
            broker.create_topic("events", 8)
            for size in (1, 8, 4) if network is LOOPBACK else (4,):
                hand_over_shares(state, size)
                if size != size_before or size == 1:  # evens out the shares, and compiles the kernels
                    until_live(network.hosts(size), broker.address, "events", state)
                ended = [until_live(network.hosts(size), broker.address, "events", state) for _ in range(bench.repeats)]
                runs[size], size_before = [each.timings for each in ended], size
                figures |= {each.figures for each in ended}
            broker.stop()
        if len(figures) > 1:
            raise RuntimeError(f"a cluster's totals are not those of one process: {figures}")
        yield from figures_of(f"Restarting {network.name} with {min(figures).split(', ')[1]}", runs)
        runs.pop(8, None)
