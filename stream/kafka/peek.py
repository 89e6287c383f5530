"""A look at a topic that changes nothing."""

from .clients import Clients
from .cluster import Cluster
from .reader import BATCH_BYTES, read_range
from .settings import KafkaSettings


def peek(settings: KafkaSettings, count: int) -> tuple[list[bytes], list[int]]:
    """The values and record times of up to `count` of the topics' oldest records; fewer if they are large."""
    clients = Clients(settings)
    cluster = Cluster(clients)
    partitions = cluster.partitions(settings.topics)
    values: list[bytes] = []
    times_ms: list[int] = []
    for batch in read_range(clients, cluster.oldest(partitions), cluster.ends(partitions)):
        values += batch.values
        times_ms += batch.times_ms()
        if len(values) >= count or sum(map(len, values)) >= BATCH_BYTES:
            break
    return values[:count], times_ms[:count]
