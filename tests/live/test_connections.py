"""A run that has ended leaves no Kafka client behind, to hold connections and spin once the broker goes."""

import gc
from contextlib import suppress
from pathlib import Path

import pytest

from tests.live.support import crowd, firstlight, until

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads the names of threads in /proc")


def clients():
    """Each has one thread of this name."""
    found = set()
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it has just ended
            if (thread / "comm").read_text() == "rdk:main\n":
                found.add(thread.name)
    return found


def live(site):
    site.run(alerts_topic=site.kafka.topic(), catalog_topic=site.kafka.topic())


def replay(site):
    topic = "--brokers", site.kafka.address, "--topic", site.topic
    assert firstlight("replay", *topic, "--out", site.out).exit_code == 0


@pytest.mark.parametrize("job", [live, replay])
def test_clients_are_closed_without_a_garbage_collection(site, job):
    site.send(crowd())
    before = clients()
    gc.disable()
    try:
        job(site)
        until(lambda: clients() <= before, 5)
    finally:
        gc.enable()
